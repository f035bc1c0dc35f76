#include "pipeline/dataset/dataset.hpp"

#include <algorithm>
#include <map>

#include "io/error.hpp"
#include "pipeline/model/describer.hpp"
#include "pipeline/runtime/node_arrays.hpp"

namespace imk {
namespace {

bool usable(const io::Entry& entry) { return !entry.label.empty() && entry.problem.empty(); }

// Counts the entries of all ranks that pass a test, by their label text, which may name several classes.
ClassSizes count_texts(const Job& job, const io::Entries& entries, bool (*test)(const io::Entry&)) {
  ClassSizes local;
  for (const io::Entry& entry : entries) {
    if (test(entry)) ++local[entry.label];
  }
  return mpi::sum_counts(job.world, local);
}

ClassSizes sizes_in(const ClassSizes& texts, const Options& options) {
  ClassSizes sizes;
  for (const auto& [text, count] : texts) {
    for (const std::string& name : label_names(text, !options.several_labels())) sizes[name] += count;
  }
  return sizes;
}

void choose_classes(const ClassSizes& sizes, const Options& options, Dataset& dataset) {
  for (const auto& [name, size] : sizes) {
    (size < options.min_class_size ? dataset.dropped_classes : dataset.classes).push_back(name);
  }
  if (dataset.classes.size() >= 2) return;
  if (sizes.size() >= 2) {
    throw io::InputError("fewer than two classes have {} images; lower --min-class-size", options.min_class_size);
  }
  throw io::InputError(
      "the corpus has {}; a classifier needs two or more. Give the folder that holds a subfolder for each class, a "
      "manifest or metadata.csv with a label column, or --labels. To choose images to label, use 'imk extract "
      "--with-unlabelled' and 'imk pick'",
      sizes.empty() ? "no usable labelled image" : "only one class, '" + sizes.begin()->first + "'");
}

// The numbers of the classes that a label text names, except for dropped classes.
std::vector<int> classes_of(const std::string& text, const Dataset& dataset) {
  std::vector<int> labels;
  for (const std::string& name : label_names(text, dataset.labels.exclusive())) {
    const std::size_t place = place_in(dataset.classes, name);
    if (place < dataset.classes.size() && dataset.classes[place] == name) labels.push_back(static_cast<int>(place));
  }
  return sorted_set(std::move(labels));
}

struct Image {
  std::uint64_t content = 0, group = 0;  // `group` is the hash of the group's name, or `content` without a group
  std::size_t entry = 0;
  std::uint32_t labels = 0;  // an index into the LabelSets
  int fold = 0;              // as the corpus gives it
};
using LabelSets = std::vector<std::vector<int>>;  // for each different label text, its classes

Protocol protocol_of(const Job& job, const io::Entries& entries, const Dataset& dataset) {
  Protocol protocol = Protocol::kStratified;
  for (const io::Entry& entry : entries) {
    if (!dataset.takes(entry)) continue;
    if (!entry.group.empty()) protocol = std::max(protocol, Protocol::kGrouped);
    if (entry.fold >= 0) protocol = std::max(protocol, Protocol::kGivenFolds);
    if (entry.split != io::Split::kNone) protocol = Protocol::kSplit;
  }
  return std::ranges::max(job.world.allgather(std::vector{protocol}));
}

// Sorts the images of all ranks by content, and returns this rank's part. Identical copies end on one rank.
std::vector<Image> local_images(const Job& job, const io::Entries& entries, const std::vector<std::string>& texts,
                                const Dataset& dataset) {
  const bool split = dataset.protocol == Protocol::kSplit;
  std::vector<Image> images;
  io::Examples unplaced;
  for (const io::Entry& entry : entries) {
    if (!dataset.takes(entry)) continue;
    if (dataset.protocol >= Protocol::kGivenFolds && (split ? entry.split == io::Split::kNone : entry.fold < 0)) {
      unplaced.add(entry.number, entry.path);
    }
    const int side = entry.split == io::Split::kTest ? 0 : -1;
    const std::uint64_t content = entry.content == 0 ? entry.number + 1 : entry.content;
    images.push_back({.content = content,
                      .group = entry.group.empty() ? content : io::Key().with(entry.group).value(),
                      .entry = entry.number,
                      .labels = static_cast<std::uint32_t>(place_in(texts, entry.label)),
                      .fold = split ? side : entry.fold});
  }
  unplaced.allgather(job.world);
  if (unplaced.count() > 0) {
    throw io::InputError("{} has no {}, while other images do; give one to all images or to none", unplaced.first(),
                         split ? "split" : "fold");
  }
  return mpi::sample_sort(job.world, std::move(images), &Image::content);
}

template <class Field>
auto column_of(const std::vector<Image>& images, Field Image::*field) {
  std::vector<Field> column;
  column.reserve(images.size());
  for (const Image& image : images) column.push_back(image.*field);
  return column;
}

// Gathers the labels of all images, and sorts identical copies by their first label. Unless labels are `exclusive`, an
// image gets the labels of all its copies, as when a corpus has a folder for each label.
Targets labels_of(const Job& job, std::vector<Image>& images, const LabelSets& sets, bool exclusive) {
  std::vector<int> values, all;
  std::vector<std::uint32_t> ends(job.world.is_root() && !exclusive ? 1 : 0);
  const auto first_label = [&](const Image& image) { return sets[image.labels].empty() ? -1 : sets[image.labels][0]; };
  for (std::size_t first = 0, last = 0; first < images.size(); first = last) {
    while (last < images.size() && images[last].content == images[first].content) ++last;
    const auto copies = std::span(images).subspan(first, last - first);
    if (copies.size() > 1) std::ranges::stable_sort(copies, {}, first_label);
    all.clear();
    for (const Image& copy : copies) all.insert(all.end(), sets[copy.labels].begin(), sets[copy.labels].end());
    if (exclusive) {
      values.insert(values.end(), all.begin(), all.end());
      continue;
    }
    all = sorted_set(std::move(all));
    for (std::size_t copy = 0; copy < copies.size(); ++copy) {
      values.insert(values.end(), all.begin(), all.end());
      ends.push_back(static_cast<std::uint32_t>(values.size()));
    }
  }
  const std::size_t earlier = job.world.exscan_sum(values.size());
  for (std::uint32_t& end : ends) end += static_cast<std::uint32_t>(earlier);
  Shared<int> all_values = allgather_per_node(job.world, std::move(values));
  return {std::move(all_values), allgather_per_node(job.world, std::move(ends))};
}

// Gathers the given folds, and renumbers them from 0 without gaps.
Shared<int> given_folds(const Job& job, std::vector<int> local, Protocol protocol) {
  const std::set<int> given = mpi::set_union(job.world, std::set(local.begin(), local.end()));
  if (given.size() < 2) {
    throw io::InputError("all images are in one {}; give both training and held-out images, or drop that column",
                         protocol == Protocol::kSplit ? "side of the split" : "fold");
  }
  const std::vector<int> held_out(given.lower_bound(0), given.end());
  for (int& fold : local) fold = fold < 0 ? -1 : static_cast<int>(place_in(held_out, fold));
  return allgather_per_node(job.world, std::move(local));
}

std::vector<Indices> absent_classes(const Job& job, const Dataset& dataset) {
  std::set<std::pair<int, int>> local;  // a class, and a fold that has it
  for (const std::size_t i : job.world.block(dataset.size())) {
    for (const int label : dataset.labels.of(i)) local.insert({label, dataset.folds[i]});
  }
  std::vector<std::vector<int>> folds(dataset.classes.size());
  for (const auto& [label, fold] : mpi::set_union(job.world, std::move(local))) folds[label].push_back(fold);
  std::vector<Indices> absent(dataset.fold_count());
  for (std::size_t c = 0; c < folds.size(); ++c) {
    if (folds[c].size() == 1 && folds[c][0] >= 0) absent[folds[c][0]].push_back(c);
  }
  return absent;
}

void list_held_out(const Job& job, Dataset& dataset) {
  dataset.fold_starts = {0};
  std::map<int, std::size_t> sizes;
  for (const std::size_t i : job.world.block(dataset.size())) ++sizes[dataset.folds[i]];
  for (const auto& [fold, size] : mpi::sum_counts(job.world, sizes)) {
    if (fold >= 0) dataset.fold_starts.push_back(dataset.fold_starts.back() + size);
  }
  dataset.held_out = compute_per_node(job.world, [&] {
    Indices next = dataset.fold_starts, images(next.back());
    for (std::size_t i = 0; i < dataset.size(); ++i) {
      if (dataset.folds[i] >= 0) images[next[dataset.folds[i]]++] = i;
    }
    return images;
  });
  dataset.absent_classes = absent_classes(job, dataset);
}

}  // namespace

bool Dataset::takes(const io::Entry& entry) const {
  // Under --multi-label, an image stays even if its classes are dropped.
  return usable(entry) && !(labels.exclusive() && std::ranges::binary_search(dropped_classes, entry.label));
}

std::uint64_t Dataset::content_of(std::size_t number) const {
  return content_of_view(contents[original_of(number)], number / size());
}

bool Dataset::is_learnable(std::size_t image) const {
  const auto is_absent = [&](std::size_t label) {
    return std::ranges::binary_search(absent_classes[folds[image]], label);
  };
  return std::ranges::none_of(labels.of(image), is_absent);
}

std::size_t Copies::group_of(std::size_t image) const {
  if (groups.empty()) return 0;
  const std::size_t place = place_in(groups, names[image]);
  return place < groups.size() && groups[place] == names[image] ? place + 1 : 0;
}

Indices Dataset::corpus_order(Images images) const {
  Indices order = first_indices(images.size());
  std::sort(order.begin(), order.end(), [&](auto a, auto b) { return entries[images[a]] < entries[images[b]]; });
  return order;
}

Dataset dataset_without_images(const Job& job, const io::Entries& entries, const Options& options) {
  return {.views = options.views,
          .inputs = job.world.allreduce_sum(entries.size()),
          .unlabelled = job.world.allreduce_sum(std::ranges::count_if(entries, &std::string::empty, &io::Entry::label)),
          .labels = Targets::none_yet(/*exclusive=*/!options.several_labels())};
}

Dataset make_dataset(const Job& job, const io::Entries& entries, const Options& options) {
  Dataset dataset = dataset_without_images(job, entries, options);
  const ClassSizes counts = count_texts(job, entries, usable);
  choose_classes(sizes_in(counts, options), options, dataset);
  dataset.protocol = protocol_of(job, entries, dataset);
  std::vector<std::string> texts;
  LabelSets sets;
  for (const auto& [text, count] : counts) {
    texts.push_back(text);
    sets.push_back(classes_of(text, dataset));
  }

  std::vector<Image> images = local_images(job, entries, texts, dataset);
  dataset.labels = labels_of(job, images, sets, dataset.labels.exclusive());
  dataset.contents = allgather_per_node(job.world, column_of(images, &Image::content));
  dataset.entries = allgather_per_node(job.world, column_of(images, &Image::entry));
  dataset.has_groups = job.world.allreduce_or(
      std::ranges::any_of(images, [](const Image& image) { return image.group != image.content; }));
  dataset.units =
      dataset.has_groups ? allgather_per_node(job.world, column_of(images, &Image::group)) : dataset.contents;
  if (dataset.protocol >= Protocol::kGivenFolds) {
    dataset.folds = given_folds(job, column_of(images, &Image::fold), dataset.protocol);
    list_held_out(job, dataset);
  }
  draw_folds(job, options, dataset);
  return dataset;
}

void draw_folds(const Job& job, const Options& options, Dataset& dataset) {
  if (dataset.protocol >= Protocol::kGivenFolds) return;
  if (const std::size_t units = units_up_to(options.folds, dataset.units); units < options.folds) {
    throw io::InputError("{} folds need at least as many {}, and the corpus has {}; {}", options.folds,
                         dataset.protocol == Protocol::kGrouped ? "groups" : "different images", units,
                         units < 2 ? "add more" : fmt::format("add more, or use --folds {}", units));
  }
  // A unit's fold depends on all earlier units, so every node draws all the folds.
  dataset.folds = compute_per_node(
      job.world, [&] { return stratified_folds(dataset.labels, dataset.units, options.folds, options.seed); });
  list_held_out(job, dataset);
}

ClassSizes class_sizes(const Job& job, const io::Entries& entries, const Options& options) {
  return sizes_in(count_texts(job, entries, [](const io::Entry& entry) { return !entry.label.empty(); }), options);
}

io::Examples skipped_images(const Job& job, const io::Entries& entries, bool labelled) {
  io::Examples skipped;
  for (const io::Entry& entry : entries) {
    if (entry.label.empty() != labelled && !entry.problem.empty())
      skipped.add(entry.number, fmt::format("{} ({})", entry.path, entry.problem));
  }
  skipped.allgather(job.world);
  return skipped;
}

std::string too_many_skipped(const Job& job, const io::Entries& entries, const Options& options) {
  for (const bool labelled : {true, false}) {
    if (!labelled && !options.with_unlabelled()) break;
    const io::Examples skipped = skipped_images(job, entries, labelled);
    const auto is_counted = [&](const io::Entry& entry) { return entry.label.empty() != labelled; };
    const std::size_t all = job.world.allreduce_sum(std::ranges::count_if(entries, is_counted));
    if (static_cast<double>(skipped.count()) <= options.max_skipped * static_cast<double>(all) + 1e-9) continue;
    return fmt::format(
        "{} of {} {}images were skipped, more than --max-skipped {:g} allows: {}. Mend them{}, or raise --max-skipped",
        skipped.count(), all, labelled ? "" : "unlabelled ", options.max_skipped, skipped.text(3),
        skipped.count() == all ? " (is --image-root needed?)" : "");
  }
  return "";
}

std::string protocol_name(const Dataset& dataset) {
  if (dataset.protocol == Protocol::kSplit) return "given train/test split";
  if (dataset.protocol == Protocol::kGivenFolds) return fmt::format("{} given folds", dataset.fold_count());
  return fmt::format("stratified {}-fold{}", dataset.fold_count(),
                     dataset.protocol == Protocol::kGrouped ? " by group" : "");
}

}  // namespace imk
