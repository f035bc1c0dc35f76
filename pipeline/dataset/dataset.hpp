#pragma once

#include "io/text/examples.hpp"
#include "pipeline/evaluation/folds.hpp"
#include "pipeline/model/input_kinds.hpp"
#include "pipeline/model/label_text.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

// Images, identified by their content hashes.
using Contents = std::vector<std::uint64_t>;

enum class Protocol { kStratified, kGrouped, kGivenFolds, kSplit };

// What is known of a dataset's identical copies and near-copies.
struct Copies {
  Shared<std::uint64_t> names;   // for each image, the least hash among it and its copies
  Shared<std::uint64_t> groups;  // the names that several images share, ascending
  std::size_t images = 0;        // in those groups
  // For each image, a name that it shares with all that may fail with it. Units tie fewer: a test image joins no
  // training images, and neither does a group of near-copies that is most of a class.
  Shared<std::uint64_t> linked_units;
  // An image of each group of copies that is left to lie across the folds: for being most of a class, or since it would
  // weld given groups together.
  Indices engulfing, welding;
  Shared<std::uint8_t> leaked;   // for each image, 1 if its own copy or its own group lies in another fold
  bool were_looked_for = false;  // beyond the identical ones
  // For each held-out image, the similarity of its signature to the nearest training image's, or NaN. It is empty for
  // sets, and unless near-copies were looked for.
  Shared<float> nearest_training;

  // From 1, or 0 for an image without a copy.
  [[nodiscard]] std::size_t group_of(std::size_t image) const;
};

// The usable, labelled images. They are numbered in order of their content hashes, so that no result depends on how
// files are named, listed or packed. What it holds for each image, it holds once a node.
struct Dataset {
  std::vector<std::string> classes;          // in byte order
  std::vector<std::string> dropped_classes;  // for --min-class-size
  Protocol protocol = Protocol::kStratified;
  bool has_groups = false;
  std::size_t inputs = 0, unlabelled = 0;  // of the whole corpus

  Shared<std::uint64_t> contents;
  Targets labels;
  Shared<std::size_t> entries;   // each image's place in the corpus
  Shared<std::uint64_t> units;   // images that share one stay in one fold; until copies are joined, the given groups
  Shared<int> folds;             // under a split, 0 for test images and -1 for training images
  Shared<std::size_t> held_out;  // the images of each fold in turn
  Indices fold_starts{0};        // among those, and their end last
  std::vector<Indices> absent_classes;  // for each fold, those whose images all lie in it
  Copies copies;
  InputKinds training_kinds;

  [[nodiscard]] std::size_t size() const { return contents.size(); }
  [[nodiscard]] std::size_t fold_count() const { return fold_starts.size() - 1; }
  [[nodiscard]] Images fold(std::size_t number) const {
    return held_out.subspan(fold_starts[number], fold_starts[number + 1] - fold_starts[number]);
  }
  [[nodiscard]] bool is_test_image(std::size_t image) const {
    return protocol == Protocol::kSplit && folds[image] == 0;
  }
  // Whether the training images of a held-out image's fold have each of its classes.
  [[nodiscard]] bool is_learnable(std::size_t image) const;
  [[nodiscard]] std::string text_of(Labels some) const { return label_text(classes, some); }
  // Whether an entry of the corpus is one of its images.
  [[nodiscard]] bool takes(const io::Entry& entry) const;
  // The positions in `images`, in the order in which the corpus lists those.
  [[nodiscard]] Indices corpus_order(Images images) const;
};

// These are collective, and each rank gives its own entries.

// Of the labelled entries without a problem. Throws InputError if they cannot be evaluated. Entries that have no hash
// yet count as all different.
Dataset make_dataset(const Job& job, const io::Entries& entries, const Options& options);
// From its units, unless the corpus gives its folds.
void draw_folds(const Job& job, const Options& options, Dataset& dataset);
// The images of each class, also those that have a problem.
using ClassSizes = std::map<std::string, std::size_t>;
ClassSizes class_sizes(const Job& job, const io::Entries& entries, const Options& options);
// The labelled entries that have a problem, each with its reason.
io::Examples skipped_images(const Job& job, const io::Entries& entries);
// The message for a corpus in which those are more than --max-skipped allows; else empty.
std::string too_many_skipped(const Job& job, const io::Entries& entries, const Options& options);

std::string protocol_name(const Dataset& dataset);

}  // namespace imk
