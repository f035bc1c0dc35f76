#include "pipeline/ingest/range_survey.hpp"

#include <algorithm>

#include "io/corpus/names.hpp"
#include "io/error.hpp"
#include "io/image/scale.hpp"
#include "io/text/json.hpp"
#include "io/text/text.hpp"
#include "pipeline/ingest/input_samples.hpp"
#include "pipeline/ingest/reading_list.hpp"

namespace imk {
namespace {

constexpr std::size_t kSampledImages = 256, kImagesPerTask = 8;

struct Scale {
  std::optional<io::ValueRange> range;
  // Whether the range is part of the shards' key. It is not if deep images were added to a run that had no range.
  bool keyed = true;
  std::uint64_t survey = 0;  // a hash of the images that were last surveyed, and of how they were read
};

struct Surveys {
  std::vector<std::string> paths;
  std::vector<io::ImageSurvey> found;
};

// Collective. The root gets the surveys.
Surveys surveys_of(Job& job, const io::Entries& sample, const io::ImageReading& reading) {
  const ReadingList list(job, sample);
  const auto groups = list.groups("surveying", kImagesPerTask);
  const auto survey_group = [&](std::size_t group) {
    io::EntryReader reader;
    std::vector<io::ImageSurvey> surveys;
    for (const io::Entry& entry : list.entries(groups.ranges[group]))
      surveys.push_back(survey_entry(reader, entry, reading));
    return surveys;
  };
  Surveys all;
  for (const auto& part : map_tasks<std::vector<io::ImageSurvey>>(job, groups.tasks, survey_group)) {
    all.found.insert(all.found.end(), part.begin(), part.end());
  }
  for (const io::Entry& entry : list.entries({0, all.found.size()})) all.paths.push_back(entry.path);
  return all;
}

// Collective. A few images with unusable bands are skipped later. If most of the sample is unusable, the run is
// refused.
void check_bands_and_pages(const Job& job, const io::Entries& entries, const Surveys& surveys) {
  Indices unusable;
  std::vector<std::string> paged;
  for (std::size_t i = 0; i < surveys.found.size(); ++i) {
    if (!surveys.found[i].band_problem.empty()) unusable.push_back(i);
    if (surveys.found[i].more_pages) paged.push_back(surveys.paths[i]);
  }
  const std::size_t labelled =
      job.world.allreduce_sum(entries.size() - std::ranges::count(entries, 0U, &io::Entry::content));
  if (2 * unusable.size() > std::min(labelled, kSampledImages)) {
    throw io::InputError("{}, like most of the corpus: {}", surveys.paths[unusable[0]],
                         surveys.found[unusable[0]].band_problem);
  }
  if (!paged.empty()) job.warn("only the first page is read of TIFF files that have several: " + io::some_of(paged, 3));
}

// A stored range is valid only for the bands in which it was found.
std::string bands_digest(const io::ImageReading& reading) {
  return io::Key().with(reading.rgb_bands, reading.band_count).hex();
}

std::optional<Scale> stored_scale(const io::RunDirectory& run, const io::ImageReading& reading) {
  const io::Json stored = io::read_json_if_sound(run.scale());
  if (stored.is_null() || stored.value("key", "") != bands_digest(reading) || !stored.contains("range"))
    return std::nullopt;
  Scale scale{.keyed = stored.value("keyed", true), .survey = stored.value("survey", std::uint64_t{0})};
  if (!stored["range"].is_null()) scale.range = io::ValueRange{stored["range"].at(0), stored["range"].at(1)};
  return scale;
}

void store_scale(const io::RunDirectory& run, const io::ImageReading& reading, const std::optional<Scale>& scale) {
  io::Json object{{"key", bands_digest(reading)}, {"bands", reading.band_count}};
  if (scale) {
    object["range"] = scale->range ? io::Json{scale->range->black, scale->range->white} : io::Json();
    object["keyed"] = scale->keyed;
    object["survey"] = scale->survey;
  }
  io::write_json(run.scale(), object);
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
  io::attribute_memory_errors(entry, [&] { survey = io::survey_image(reader.read(entry), reading); });
  return survey;
} catch (const io::BadImage&) {
  return {};  // extraction gives the reason
}

std::size_t stored_band_count(const io::RunDirectory& run) {
  const io::Json stored = io::read_json_if_sound(run.scale());
  return stored.is_null() ? 0 : stored.value("bands", std::size_t{0});
}

void survey_range(Job& job, const io::RunDirectory& run, const io::Entries& entries, bool listed,
                  Describer& describer) {
  const io::ImageReading reading = describer.reading();
  if (describer.imported_dimension() > 0 || reading.as_first_release) return;
  const auto timer = job.time("index");
  std::optional<Scale> scale = job.world.is_root() ? stored_scale(run, reading) : std::nullopt;
  const bool reads_images = listed || job.world.broadcast_result([&] { return !scale && !reading.range; });
  std::vector<io::ImageSurvey> surveys;
  std::uint64_t survey = scale ? scale->survey : 0;
  if (reads_images) {
    const auto may_be_deep = [](const io::Entry& entry) { return !io::is_jpeg_name(entry.path); };
    const io::Entries sample = sample_by_hash(job, entries, kSampledImages, may_be_deep);
    // Deep images may be too rare for that sample.
    io::Entries deep = sample_by_hash(job, entries, kSampledImages,
                                      [&](const io::Entry& entry) { return entry.deep && may_be_deep(entry); });
    std::erase_if(deep, [&](const io::Entry& entry) {
      return std::ranges::binary_search(sample, entry.content, {}, &io::Entry::content);
    });
    survey = describer.key().with(io::contents_of(sample), io::contents_of(deep)).value();
    if (job.world.broadcast_result([&] { return !scale || scale->survey != survey; })) {
      Surveys usual = surveys_of(job, sample, reading);
      check_bands_and_pages(job, entries, usual);
      surveys = std::move(usual.found);
      std::ranges::move(surveys_of(job, deep, reading).found, std::back_inserter(surveys));
    }
  }
  if (job.world.is_root()) {
    const bool has_range = reading.range || (scale && scale->range);
    if (!has_range) scale = Scale{.range = io::corpus_range(surveys), .keyed = !scale};
    if (scale) scale->survey = survey;
    store_scale(run, reading, scale);
  }
  job.world.broadcast(scale);
  if (!reading.range && scale && scale->range) describer.use_range(*scale->range, scale->keyed);
  if (describer.reading().range) describe_range(job, *describer.reading().range, surveys);
}

}  // namespace imk
