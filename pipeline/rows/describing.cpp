#include "pipeline/rows/describing.hpp"

#include <algorithm>

#include "io/corpus/set_listing.hpp"
#include "io/error.hpp"
#include "pipeline/model/network_files.hpp"
#include "pipeline/rows/survey.hpp"

namespace imk {
namespace {

// The commonest among the first few images that can be read.
std::size_t usual_band_count(const Job& job, const io::Entries& entries, const Options& options) {
  constexpr std::size_t kImages = 9;
  io::ImageReading reading = options.reading;
  reading.needs_rgb = false;
  reading.needs_all_bands = true;
  io::EntryReader reader;
  Indices counts;
  for (std::size_t i = 0; i < entries.size() && counts.size() < kImages; ++i) {
    if (entries[i].label.empty()) continue;
    const std::size_t bands = survey_entry(reader, entries[i], reading).bands;
    if (bands > 0) counts.push_back(bands);
  }
  counts = job.pool(std::move(counts));
  counts.resize(std::min(counts.size(), kImages));
  const auto rarer = [&](std::size_t a, std::size_t b) {
    return std::count(counts.begin(), counts.end(), a) < std::count(counts.begin(), counts.end(), b);
  };
  return counts.empty() ? 3 : *std::max_element(counts.begin(), counts.end(), rarer);
}

}  // namespace

Describer make_describer(Job& job, const Options& options, const io::Entries& entries, const StoredFeatures& stored,
                         NetworkFiles& network) {
  const auto timer = job.time("extract");
  InputShape shape{.imported_dimension = imported_dimension_of(job, entries), .band_count = stored.bands};
  if (job.world.is_root()) network = read_network(options);
  job.share(shape, network.names);
  const bool unknown = shape.imported_dimension == 0 && needs_all_bands(options) && shape.band_count == 0;
  if (unknown) shape.band_count = usual_band_count(job, entries, options);
  network.contents.resize(network.names.size());
  for (io::Bytes& file : network.contents) job.world.broadcast(file);

  Describer describer(options, shape, network);
  if (!job.world.is_root()) network = {};
  if (const std::string fault = job.is_first() ? describer.fault() : ""; !fault.empty()) {
    if (!stored.from_a_release) throw io::InputError("{}: {}", options.network_file, fault);
    job.warn(fmt::format("{}: {}", options.network_file, fault));
  }
  job.world.barrier();
  const Remarks remarks = describer.remarks();
  for (const std::string& note : remarks.notes) job.note(note);
  for (const std::string& warning : remarks.warnings) job.warn(warning);
  return describer;
}

}  // namespace imk
