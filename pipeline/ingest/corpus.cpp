#include "pipeline/ingest/corpus.hpp"

#include <algorithm>

#include "io/corpus/entry_reader.hpp"
#include "io/corpus/set_listing.hpp"
#include "io/error.hpp"
#include "io/image/decode.hpp"
#include "io/text/text.hpp"
#include "pipeline/dataset/copy_units.hpp"
#include "pipeline/ingest/copy_search.hpp"
#include "pipeline/ingest/input_samples.hpp"
#include "pipeline/ingest/listing.hpp"
#include "pipeline/ingest/range_survey.hpp"
#include "pipeline/model/network_files.hpp"
#include "pipeline/options/presets.hpp"
#include "pipeline/runtime/node_arrays.hpp"

namespace imk {
namespace {

void make_bags(const Job& job, const Options& options, Corpus& corpus) {
  if (!options.corpus.columns.bag.empty()) corpus.bags = examples_of(job, corpus.inputs(), options);
}

constexpr int kLargestSmallArea = 128 * 128;  // pixels; Harris finds about 70 points in this area
constexpr int kDecodedSide = 320;             // large enough to judge the size, and quick for a large JPEG

// Whether most of the readable images have a size that `fits`.
bool are_mostly(const io::Entries& entries, io::ImageReading reading, const std::function<bool(cv::Size)>& fits) {
  reading.max_side = std::min(reading.max_side, kDecodedSide);
  io::EntryReader reader;
  int votes = 0;
  for (const std::size_t i : io::reading_order(entries)) {
    try {
      io::attribute_memory_errors(
          entries[i], [&] { votes += fits(io::decode_image(reader.read(entries[i]), reading).rgb.size()) ? 1 : -1; });
    } catch (const io::BadImage&) {  // extraction gives the reason
    }
  }
  return votes > 0;
}

// Collective. Chooses the preset for files of sets, or --image-size if the preset depends on it, and logs the choice.
void fit_preset_to_inputs(Job& job, const io::Entries& entries, const io::Entries& sample,
                          const io::ImageReading& reading, Config& config) {
  const auto timer = job.time("index");
  const bool has_set_files =
      job.world.allreduce_or(std::ranges::any_of(entries, [](const io::Entry& set) { return set.width > 0; }));
  if (has_set_files && config.prefer_preset("sets")) job.note("the inputs are sets, so the preset is sets");
  const bool is_one_file = !entries.empty() && entries[0].storage == io::Storage::kDescriptorRows;
  if (job.world.allreduce_or(is_one_file) && !config.given.contains("preset")) {
    job.note("one file of sets takes --preset fast, which imk export needs; --preset sets is usually more accurate");
  }
  if (!config.awaits_image_size()) return;
  const auto is_small = [](cv::Size size) { return size.area() <= kLargestSmallArea; };
  const bool small = job.world.broadcast_result([&] { return are_mostly(sample, reading, is_small); });
  config.apply({{"image-size", small ? "small" : "large"}}, "");
  if (!small) return;
  std::string chosen;
  for (const auto& [name, value] : settings_for_small_images(config.settings.at("preset"))) {
    if (!config.given.contains(name)) chosen += fmt::format(" --{} {}", name, value);
  }
  job.note(fmt::format("the images are small, so --preset {} takes{}", config.settings.at("preset"), chosen));
}

// The commonest number of bands among the readable images, or 3 if none is readable. A run folder's `stored` number
// wins as long as one of the images has it, so that the folder's shards stay in use.
std::size_t usual_band_count(const io::Entries& sample, const Options& options, std::size_t stored) {
  io::ImageReading reading = options.reading;
  reading.needs_rgb = false;
  reading.needs_all_bands = true;
  io::EntryReader reader;
  Indices counts;
  for (const std::size_t i : io::reading_order(sample))
    counts.push_back(survey_entry(reader, sample[i], reading).bands);
  std::erase(counts, 0);
  if (std::ranges::count(counts, stored) > 0) return stored;
  std::ranges::sort(counts);
  const auto rarer = [&](std::size_t a, std::size_t b) {
    return std::count(counts.begin(), counts.end(), a) < std::count(counts.begin(), counts.end(), b);
  };
  return counts.empty() ? 3 : *std::max_element(counts.begin(), counts.end(), rarer);
}

// Collective. If the corpus was listed afresh, the images of `sample` give the number of bands. The root reads the
// network, if there is one, and keeps it in `corpus`. Throws InputError if the network is unusable or faulty.
Describer make_describer(Job& job, const Options& options, const io::Entries& sample, std::size_t stored_bands,
                         Corpus& corpus) {
  const auto timer = job.time("extract");
  NetworkFiles& network = corpus.network;
  const bool counts_bands = corpus.index.listed && !options.with_unlabelled();
  InputShape shape{.imported_dimension = imported_dimension_of(job.world, corpus.inputs()),
                   .band_count = counts_bands ? 0 : stored_bands};
  if (job.world.is_root()) network = read_network(options);
  job.world.broadcast(shape, network.names);
  const bool unknown = shape.imported_dimension == 0 && needs_all_bands(options) && shape.band_count == 0;
  if (unknown)
    shape.band_count = job.world.broadcast_result([&] { return usual_band_count(sample, options, stored_bands); });
  network.contents.resize(network.names.size());
  for (Bytes& file : network.contents) job.world.broadcast(file);

  Describer describer(options, shape, network);
  if (!job.world.is_root()) network = {};
  if (const std::string fault = job.world.is_root() ? describer.fault() : ""; !fault.empty()) {
    throw io::InputError("{}: {}", options.network_file, fault);
  }
  job.world.barrier();
  const Remarks remarks = describer.remarks();
  for (const std::string& note : remarks.notes) job.note(note);
  for (const std::string& warning : remarks.warnings) job.warn(warning);
  return describer;
}

}  // namespace

Corpus open_corpus(Job& job, Index index, Config& config, const std::function<Options(const Config&)>& options_of,
                   std::size_t stored_bands) {
  Corpus corpus{.index = std::move(index)};
  const io::Entries& sample = corpus.sample = sample_by_file_size(job, corpus.inputs(), options_of(config));
  fit_preset_to_inputs(job, corpus.inputs(), sample, options_of(config).reading, config);
  const Options options = options_of(config);
  corpus.describer.emplace(make_describer(job, options, sample, stored_bands, corpus));
  make_bags(job, options, corpus);
  return corpus;
}

void warn_of_squeezing(const Job& job, const Corpus& corpus) {
  constexpr double kTellingSqueeze = 3;
  const Describer& describer = corpus.describer.value();
  const double aspect = describer.remarks().input_aspect;  // width / height, or 0 without a network
  const auto is_squeezed = [&](cv::Size size) {
    const double distortion = size.aspectRatio() / aspect;
    return std::max(distortion, 1 / distortion) >= kTellingSqueeze;
  };
  if (aspect == 0 || !job.world.is_root() || !are_mostly(corpus.sample, describer.reading(), is_squeezed)) return;
  job.warn(fmt::format(
      "most images are squeezed {:g} times or more to the proportions of the network's input, which loses their "
      "detail; cut them into tiles, and make each image a bag of those with --bag-column",
      kTellingSqueeze));
}

void hash_corpus(Job& job, const io::RunDirectory& run, const Options& options, Corpus& corpus) {
  if (corpus.index.listed) {
    update_index(job, run, options, corpus.index.table);
    make_bags(job, options, corpus);  // again, now that their members have hashes
  }
  survey_range(job, run, corpus.inputs(), corpus.index.listed, corpus.describer.value());
}

bool skip_undecodable(const Job& job, const ShardInventory& shards, const Options& options, Corpus& corpus) {
  io::Entries& examples = corpus.examples();
  const std::vector<std::optional<std::string>> reasons = shards.reasons(io::contents_of(examples));
  bool skipped = false;
  for (std::size_t i = 0; i < examples.size(); ++i) {
    if (!reasons[i] || !is_stored(examples[i], corpus.dataset, options)) continue;
    examples[i].problem = *reasons[i];
    skipped = true;
  }
  return job.world.allreduce_or(skipped);
}

ShardInventory::KeepsInput labelled_inputs(const Job& job, const Corpus& corpus) {
  Contents local;
  for (const io::Entry& input : corpus.inputs()) {
    if (!input.label.empty()) local.push_back(input.content);
  }
  local = mpi::sample_sort(job.world, std::move(local), std::identity());
  return [labelled = allgather_per_node(job.world, std::move(local))](const io::InputTable& inputs, std::size_t row) {
    return std::ranges::binary_search(labelled, inputs.contents[row]);
  };
}

void group_copies(Job& job, const io::RunDirectory& run, const ShardInventory& shards, const Options& options,
                  Corpus& corpus) {
  const Shared<DatasetInput> inputs = inputs_of(job, corpus.examples(), corpus.dataset);
  const CopySearch search{job, run, corpus.inputs(), corpus.dataset, inputs, shards};
  join_copies(job, inputs, options.joins_near_copies ? find_near_copies(search) : NearCopies(), options,
              corpus.dataset);
  if (const Copies& copies = corpus.dataset.copies; copies.were_looked_for && copies.images > 0) {
    job.note(fmt::format("{} images are copies or near-copies, in {}", copies.images,
                         io::counted(copies.groups.size(), "group")));
  }
}

}  // namespace imk
