#include "pipeline/stages/data/describing.hpp"

#include "io/corpus/descriptor_sets.hpp"
#include "pipeline/model/network_files.hpp"

namespace imk {

Describer make_describer(Job& job, const Options& options, const io::Entries& entries, NetworkFiles& network) {
  const auto timer = job.time("extract");
  std::size_t imported_dimension = imported_dimension_of(entries);
  if (job.world.is_root()) network = read_network(options);
  job.share(imported_dimension, network.names);
  network.contents.resize(network.names.size());
  for (io::Bytes& file : network.contents) job.world.broadcast(file);

  Describer describer(options, imported_dimension, network);
  if (!job.world.is_root()) network = {};
  job.world.barrier();
  const Remarks remarks = describer.remarks();
  for (const std::string& note : remarks.notes) job.note(note);
  for (const std::string& warning : remarks.warnings) job.warn(warning);
  return describer;
}

}  // namespace imk
