#include "pipeline/rows/survey.hpp"

#include <algorithm>

#include "io/corpus/names.hpp"
#include "io/error.hpp"
#include "io/image/scale.hpp"
#include "io/json.hpp"
#include "io/text.hpp"
#include "pipeline/rows/entry_groups.hpp"

namespace imk {
namespace {

constexpr std::size_t kSampledImages = 256, kImagesPerTask = 8;

struct Scale {
  std::optional<io::ValueRange> range;
  // False where the first deep images came to a run whose shards were already named without a range.
  bool keyed = true;
};

// Those of the least hashes, so that neither names, labels nor order matter. JPEGs are never deep. Held-out images have
// a say only where there are no others.
Indices sample_of(const io::Entries& entries, bool only_deep) {
  Indices sample = first_indices(entries.size());
  if (only_deep) std::erase_if(sample, [&](std::size_t i) { return !entries[i].deep; });
  std::erase_if(sample, [&](std::size_t i) { return entries[i].content == 0 || io::is_jpeg_name(entries[i].path); });
  const auto held_out = [&](std::size_t i) { return entries[i].split == io::Split::kTest; };
  if (!std::all_of(sample.begin(), sample.end(), held_out)) std::erase_if(sample, held_out);
  const auto end = sample.begin() + static_cast<std::ptrdiff_t>(std::min(kSampledImages, sample.size()));
  std::partial_sort(sample.begin(), end, sample.end(),
                    [&](auto a, auto b) { return entries[a].content < entries[b].content; });
  sample.erase(end, sample.end());
  std::sort(sample.begin(), sample.end());
  io::sort_for_reading(entries, sample);
  return sample;
}

// Collective. The first rank gives the sample, and gets its surveys in that order.
std::vector<io::ImageSurvey> surveys_of(Job& job, const io::Entries& entries, const Indices& sample,
                                        const io::ImageReading& reading) {
  const EntryGroups groups(job, entries, reading_groups(entries, sample, kImagesPerTask));
  const auto survey_group = [&](std::size_t group) {
    io::EntryReader reader;
    std::vector<io::ImageSurvey> surveys;
    for (const io::Entry& entry : groups[group]) surveys.push_back(survey_entry(reader, entry, reading));
    return surveys;
  };
  std::vector<io::ImageSurvey> all;
  for (const auto& part :
       map_tasks<std::vector<io::ImageSurvey>>(job, groups.tasks("surveying"), survey_group, Receivers::kFirstRank)) {
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

// A few odd images are skipped like any other unusable one. More of them are the corpus's own kind.
void check_bands_and_pages(const Job& job, const io::Entries& entries, const Indices& sample,
                           const std::vector<io::ImageSurvey>& surveys) {
  Indices unusable;
  std::vector<std::string> paged;
  for (std::size_t i = 0; i < surveys.size(); ++i) {
    if (!surveys[i].band_problem.empty()) unusable.push_back(i);
    if (surveys[i].more_pages) paged.push_back(entries[sample[i]].path);
  }
  const auto labelled =
      std::count_if(entries.begin(), entries.end(), [](const io::Entry& entry) { return entry.content != 0; });
  if (2 * unusable.size() > std::min<std::size_t>(labelled, kSampledImages)) {
    throw io::InputError("{}, like most of the corpus: {}", entries[sample[unusable[0]]].path,
                         surveys[unusable[0]].band_problem);
  }
  if (!paged.empty()) job.warn("only the first page is read of TIFF files that have several: " + io::some_of(paged, 3));
}

// The range belongs to the bands that it was found in.
std::string bands_digest(const io::ImageReading& reading) {
  return io::Key().with(reading.rgb_bands, reading.band_count).hex();
}

std::optional<Scale> stored_scale(const io::RunDirectory& run, const io::ImageReading& reading) {
  const io::Json stored = io::read_json_if_sound(run.scale());
  if (stored.is_null() || stored.value("key", "") != bands_digest(reading) || !stored.contains("range"))
    return std::nullopt;
  Scale scale{.keyed = stored.value("keyed", true)};
  if (!stored["range"].is_null()) scale.range = io::ValueRange{stored["range"].at(0), stored["range"].at(1)};
  return scale;
}

void store_scale(const io::RunDirectory& run, const io::ImageReading& reading, const std::optional<Scale>& scale) {
  io::Json object{{"key", bands_digest(reading)}, {"bands", reading.band_count}};
  if (scale) {
    object["range"] = scale->range ? io::Json{scale->range->black, scale->range->white} : io::Json();
    object["keyed"] = scale->keyed;
  }
  io::write_json(run.scale(), object);
}

Scale updated(const std::optional<Scale>& stored, const std::vector<io::ImageSurvey>& surveys) {
  if (stored && stored->range) return *stored;
  return {.range = io::corpus_range(surveys), .keyed = !stored};
}

void describe_range(const Job& job, const io::ValueRange& range, const std::vector<io::ImageSurvey>& surveys) {
  job.note(fmt::format("deep images: black is {:g}, and white {:g}", range.black, range.white));
  const auto found = io::corpus_range(surveys);
  if (!found || !io::is_far_from(*found, range)) return;
  job.warn(
      fmt::format("the images run from about {:g} to {:g}, far from this run's range; change it with --range={:g},{:g}",
                  found->black, found->white, found->black, found->white));
}

}  // namespace

io::ImageSurvey survey_entry(io::EntryReader& reader, const io::Entry& entry, const io::ImageReading& reading) try {
  io::ImageSurvey survey;
  io::naming_the_entry(entry, [&] { survey = io::survey_image(reader.read(entry), reading); });
  return survey;
} catch (const io::BadImage&) {
  return {};  // extraction gives the reason
}

std::size_t stored_band_count(const io::RunDirectory& run) {
  const io::Json stored = io::read_json_if_sound(run.scale());
  return stored.is_null() ? 0 : stored.value("bands", std::size_t{0});
}

void settle_scale(Job& job, const io::RunDirectory& run, const io::Entries& entries, bool listed,
                  Describer& describer) {
  const io::ImageReading reading = describer.reading();
  if (describer.imported_dimension() > 0 || reading.as_first_release) return;
  const auto timer = job.time("index");
  std::optional<Scale> scale = job.world.is_root() ? stored_scale(run, reading) : std::nullopt;
  const bool known = scale || reading.range;
  const bool looks = listed || !known;
  const Indices sample = looks ? sample_of(entries, /*only_deep=*/false) : Indices();
  auto surveys = surveys_of(job, entries, sample, reading);
  if (job.world.is_root()) check_bands_and_pages(job, entries, sample, surveys);
  // Deep images may be too rare for that sample.
  Indices deep = looks ? sample_of(entries, /*only_deep=*/true) : Indices();
  std::erase_if(deep, [&](std::size_t i) { return std::ranges::count(sample, i) > 0; });
  std::ranges::move(surveys_of(job, entries, deep, reading), std::back_inserter(surveys));
  if (job.world.is_root()) {
    if (!reading.range) scale = updated(scale, surveys);
    store_scale(run, reading, scale);
  }
  job.share(scale);
  if (!reading.range && scale && scale->range) describer.use_range(*scale->range, scale->keyed);
  if (describer.reading().range) describe_range(job, *describer.reading().range, surveys);
}

}  // namespace imk
