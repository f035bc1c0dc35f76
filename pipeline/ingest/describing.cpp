#include "pipeline/ingest/describing.hpp"

#include <algorithm>

#include "io/corpus/set_listing.hpp"
#include "io/error.hpp"
#include "pipeline/ingest/range_survey.hpp"
#include "pipeline/model/network_files.hpp"

namespace imk {
namespace {

// The commonest count among the images that can be read.
std::size_t usual_band_count(const io::Entries& sample, const Options& options) {
  io::ImageReading reading = options.reading;
  reading.needs_rgb = false;
  reading.needs_all_bands = true;
  io::EntryReader reader;
  Indices counts;
  for (const std::size_t i : io::reading_order(sample))
    counts.push_back(survey_entry(reader, sample[i], reading).bands);
  std::erase(counts, 0);
  std::ranges::sort(counts);
  const auto rarer = [&](std::size_t a, std::size_t b) {
    return std::count(counts.begin(), counts.end(), a) < std::count(counts.begin(), counts.end(), b);
  };
  return counts.empty() ? 3 : *std::max_element(counts.begin(), counts.end(), rarer);
}

}  // namespace

Describer make_describer(Job& job, const Options& options, const io::Entries& entries, const io::Entries& sample,
                         std::size_t known_bands, NetworkFiles& network) {
  const auto timer = job.time("extract");
  InputShape shape{.imported_dimension = imported_dimension_of(job.world, entries), .band_count = known_bands};
  if (job.world.is_root()) network = read_network(options);
  job.world.broadcast(shape, network.names);
  const bool unknown = shape.imported_dimension == 0 && needs_all_bands(options) && shape.band_count == 0;
  if (unknown) shape.band_count = job.world.broadcast_result([&] { return usual_band_count(sample, options); });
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

}  // namespace imk
