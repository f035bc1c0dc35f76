#include "io/corpus/sample_labels.hpp"

#include <algorithm>

#include "io/corpus/label_column.hpp"
#include "io/corpus/labels.hpp"
#include "io/text/text.hpp"
#include "mpi/communicator/tables.hpp"

namespace imk::io {

void mark_samples_without_labels(mpi::Communicator& world, Entries& samples) {
  if (!world.allreduce_or(std::ranges::any_of(samples, &std::string::empty, &Entry::label))) return;
  std::set<std::string> archives, labels;
  for (const Entry& sample : samples) {
    if (!sample.own_label_file) continue;
    archives.insert(sample.file);
    labels.insert(sample.label);
  }
  labels = mpi::set_union(world, std::move(labels));
  if (labels.empty()) return;
  const auto is_label = [&](const std::string& folder) { return labels.contains(composed(folder)); };
  for (Entry& sample : samples) {
    if (!sample.label.empty()) continue;
    if (archives.contains(sample.file) || std::ranges::none_of(split(sample.path, '/'), is_label))
      sample.label = kLeftUnlabelled;
  }
}

void read_samples_labels(mpi::Communicator& world, Entries& entries, const CorpusSource& source, const Notify& notify) {
  std::map<std::string, std::size_t> places;  // of each different cell
  std::vector<std::string> cells;
  for (const Entry& entry : entries) {
    if (entry.own_label_file && places.try_emplace(entry.label, cells.size()).second) cells.push_back(entry.label);
  }
  world.alltoall_and_back(cells, mpi::Communicator::to_root<std::string>, [&](std::vector<std::string>& all) {
    LabelColumn column{.source = "the samples' .cls or .json files",
                       .several = source.columns.several_labels,
                       .for_training = source.needs_labels};
    for (std::string& cell : all) column.cells.push_back(&cell);
    if (source.columns.flags().empty()) read_label_column(column, notify);
  });
  for (Entry& entry : entries) {
    if (!entry.own_label_file) continue;
    entry.label = cells[places.at(entry.label)];
    if (entry.label.empty()) entry.label = kLeftUnlabelled;
  }
}

}  // namespace imk::io
