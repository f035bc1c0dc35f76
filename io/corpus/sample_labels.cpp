#include "io/corpus/sample_labels.hpp"

#include <algorithm>
#include <unordered_set>

#include "io/corpus/label_column.hpp"
#include "io/corpus/labels.hpp"
#include "io/text.hpp"

namespace imk::io {

void mark_samples_without_labels(Entries& samples) {
  std::unordered_set<std::string> archives, labels;
  for (const Entry& sample : samples) {
    if (!sample.own_label_file) continue;
    archives.insert(sample.file);
    labels.insert(sample.label);
  }
  if (labels.empty()) return;
  const auto is_label = [&](const std::string& folder) { return labels.contains(composed(folder)); };
  for (Entry& sample : samples) {
    if (!sample.label.empty()) continue;
    if (archives.contains(sample.file) || std::ranges::none_of(split(sample.path, '/'), is_label))
      sample.label = kLeftUnlabelled;
  }
}

void read_samples_labels(Entries& entries, const CorpusSource& source, const Notify& notify) {
  LabelColumn column{.source = "the samples' .cls or .json files",
                     .several = source.columns.several_labels,
                     .for_training = source.needs_labels};
  for (Entry& entry : entries) {
    if (entry.own_label_file) column.cells.push_back(&entry.label);
  }
  if (source.columns.flags().empty()) read_label_column(column, notify);
  for (std::string* label : column.cells) {
    if (label->empty()) *label = kLeftUnlabelled;
  }
}

}  // namespace imk::io
