#include "pipeline/rows/dataset.hpp"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "io/error.hpp"
#include "io/text.hpp"

namespace imk {
namespace {

bool usable(const io::Entry& entry) { return !entry.label.empty() && entry.problem.empty(); }

void choose_classes(const io::Entries& entries, const Options& options, Dataset& dataset) {
  std::map<std::string, std::size_t> sizes;
  for (const io::Entry& entry : entries) {
    if (!usable(entry)) continue;
    for (const std::string& name : label_names(entry.label, dataset.labels.exclusive())) ++sizes[name];
  }
  for (const auto& [name, size] : sizes) {
    (size < options.min_class_size ? dataset.dropped_classes : dataset.classes).push_back(name);
  }
  if (dataset.classes.size() >= 2) return;
  if (sizes.size() >= 2) {
    throw io::InputError("fewer than two classes have {} images; lower --min-class-size", options.min_class_size);
  }
  throw io::InputError(
      "the corpus has {}; a classifier needs two or more. Give the folder that holds a subfolder for "
      "each class, a manifest or metadata.csv with a label column, or --labels",
      sizes.empty() ? "no usable labelled image" : "only one class, '" + sizes.begin()->first + "'");
}

// Those that were not dropped.
std::vector<int> classes_of(const io::Entry& entry, const Dataset& dataset) {
  std::vector<int> labels;
  for (const std::string& name : label_names(entry.label, dataset.labels.exclusive())) {
    const std::size_t place = place_in(dataset.classes, name);
    if (place < dataset.classes.size() && dataset.classes[place] == name) labels.push_back(static_cast<int>(place));
  }
  return sorted_set(std::move(labels));
}

// Where an image may have several labels, it has those of all its copies, as in a folder for each label.
void add_labels(const io::Entries& entries, Dataset& dataset) {
  const Contents& contents = dataset.contents;
  for (std::size_t first = 0, last = 0; first < contents.size(); first = last) {
    std::vector<int> labels;
    do {
      for (const int label : classes_of(entries[dataset.entries[last++]], dataset)) labels.push_back(label);
    } while (!dataset.labels.exclusive() && last < contents.size() && contents[last] == contents[first]);
    labels = sorted_set(std::move(labels));
    for (std::size_t copy = first; copy < last; ++copy) dataset.labels.add(labels);
  }
}

void take_given_folds(const io::Entries& entries, Dataset& dataset) {
  std::map<int, int> numbers;
  for (const std::size_t i : dataset.entries) {
    const io::Entry& entry = entries[i];
    const bool split = dataset.protocol == Protocol::kSplit;
    if (split ? entry.split == io::Split::kNone : entry.fold < 0) {
      throw io::InputError("{} has no {}, while other images do; give one to all images or to none", entry.path,
                           split ? "split" : "fold");
    }
    dataset.folds.push_back(split ? (entry.split == io::Split::kTest ? 0 : -1) : entry.fold);
    numbers[dataset.folds.back()] = dataset.folds.back();
  }
  if (numbers.size() < 2) {
    throw io::InputError("all images are in one {}; give both training and held-out images, or drop that column",
                         dataset.protocol == Protocol::kSplit ? "side of the split" : "fold");
  }
  for (auto& [given, number] : numbers) number = given < 0 ? -1 : static_cast<int>(dataset.fold_count++);
  for (int& fold : dataset.folds) fold = numbers[fold];
}

void draw_folds(const Options& options, Dataset& dataset) {
  const std::size_t units = std::unordered_set(dataset.units.begin(), dataset.units.end()).size();
  if (units < options.folds) {
    throw io::InputError("{} folds need at least as many {}, and the corpus has {}; {}", options.folds,
                         dataset.protocol == Protocol::kGrouped ? "groups" : "different images", units,
                         units < 2 ? "add more" : fmt::format("add more, or use --folds {}", units));
  }
  dataset.fold_count = options.folds;
  dataset.folds = stratified_folds(dataset.labels, dataset.units, options.folds, options.seed);
}

}  // namespace

void Dataset::share(const Job& job) {
  job.share(classes, fold_count, protocol, dropped_classes);
  job.world.broadcast(contents);
  job.share(labels);
  job.world.broadcast(folds);
}

Indices Dataset::corpus_order(const Indices& images) const {
  Indices order = first_indices(images.size());
  std::sort(order.begin(), order.end(), [&](auto a, auto b) { return entries[images[a]] < entries[images[b]]; });
  return order;
}

Dataset make_dataset(const io::Entries& entries, const Options& options) {
  Dataset dataset{.labels = Targets::none_yet(/*exclusive=*/!options.several_labels())};
  choose_classes(entries, options, dataset);
  std::vector<std::tuple<std::uint64_t, int, std::size_t>> order;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (!usable(entries[i])) continue;
    const std::vector<int> labels = classes_of(entries[i], dataset);
    if (labels.empty() && dataset.labels.exclusive()) continue;
    order.emplace_back(entries[i].content == 0 ? i + 1 : entries[i].content, labels.empty() ? -1 : labels[0], i);
  }
  std::sort(order.begin(), order.end());
  std::vector<std::uint64_t> groups;
  for (const auto& [content, label, i] : order) {
    const io::Entry& entry = entries[i];
    dataset.contents.push_back(content);
    dataset.entries.push_back(i);
    groups.push_back(entry.group.empty() ? 0 : io::Key().with(entry.group).value());
    if (!entry.group.empty()) dataset.protocol = std::max(dataset.protocol, Protocol::kGrouped);
    if (entry.fold >= 0) dataset.protocol = std::max(dataset.protocol, Protocol::kGivenFolds);
    if (entry.split != io::Split::kNone) dataset.protocol = Protocol::kSplit;
  }
  add_labels(entries, dataset);
  dataset.units = units_of(groups, dataset.contents);
  if (dataset.protocol >= Protocol::kGivenFolds) {
    take_given_folds(entries, dataset);
  } else {
    draw_folds(options, dataset);
  }
  return dataset;
}

std::string too_many_skipped(const io::Entries& entries, const Options& options) {
  std::size_t labelled = 0;
  std::vector<std::string> skipped;
  for (const io::Entry& entry : entries) {
    if (entry.label.empty()) continue;
    ++labelled;
    if (!entry.problem.empty()) skipped.push_back(fmt::format("{} ({})", entry.path, entry.problem));
  }
  if (static_cast<double>(skipped.size()) <= options.max_skipped * static_cast<double>(labelled) + 1e-9) return "";
  return fmt::format(
      "{} of {} images were skipped, more than --max-skipped {:g} allows: {}. Mend them{}, or raise "
      "--max-skipped",
      skipped.size(), labelled, options.max_skipped, io::some_of(skipped, 3),
      skipped.size() == labelled ? " (is --image-root needed?)" : "");
}

std::string protocol_name(const Dataset& dataset) {
  if (dataset.protocol == Protocol::kSplit) return "given train/test split";
  if (dataset.protocol == Protocol::kGivenFolds) return fmt::format("{} given folds", dataset.fold_count);
  return fmt::format("stratified {}-fold{}", dataset.fold_count,
                     dataset.protocol == Protocol::kGrouped ? " by group" : "");
}

}  // namespace imk
