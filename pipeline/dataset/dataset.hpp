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
  Shared<std::uint64_t> names;   // for each image, the smallest content hash among it and its copies
  Shared<std::uint64_t> groups;  // the values of `names` that several images share, ascending
  std::size_t images = 0;        // how many images those groups contain
  // For each image, an identifier that it shares with all linked images, whose errors are correlated. Units follow
  // fewer links: none from test to training images, and none within a copy group that is most of a class.
  Shared<std::uint64_t> linked_units;
  // One image from each copy group that is allowed to lie across folds. A `class_sized` group is most of a class. A
  // `group_merging` group would merge many given groups.
  Indices class_sized, group_merging;
  Shared<std::uint8_t> leaked;   // for each image, 1 if its copy group or given group lies across folds
  bool were_looked_for = false;  // whether near-copies were searched for
  // For each held-out image, the similarity of its signature to that of the nearest training image, or NaN. Empty for
  // descriptor sets, and if near-copies were not searched for.
  Shared<float> nearest_training;

  // The image's copy group, numbered from 1, or 0 for an image without a copy.
  [[nodiscard]] std::size_t group_of(std::size_t image) const;
};

// The usable, labelled images. They are numbered in order of their content hashes, so that no result depends on how
// files are named, listed or packed. The arrays with a value for each image are held once per node.
struct Dataset {
  std::vector<std::string> classes;          // in byte order
  std::vector<std::string> dropped_classes;  // for --min-class-size
  Protocol protocol = Protocol::kStratified;
  bool has_groups = false;
  std::size_t views = 1;                   // that training takes of each image
  std::size_t inputs = 0, unlabelled = 0;  // of the whole corpus

  Shared<std::uint64_t> contents;
  Targets labels;
  Shared<std::size_t> entries;          // for each image, the number of its entry in the corpus
  Shared<std::uint64_t> units;          // images of one unit stay in one fold; before join_copies, the given groups
  Shared<int> folds;                    // under a split, 0 for test images and -1 for training images
  Shared<std::size_t> held_out;         // the held-out images, fold after fold
  Indices fold_starts{0};               // where each fold starts in `held_out`, and then the end
  std::vector<Indices> absent_classes;  // for each fold, the classes that its training images lack
  Copies copies;
  InputKinds training_kinds;

  [[nodiscard]] std::size_t size() const { return contents.size(); }
  // The views are numbered after the images: view v of image i has the number v * size() + i. The arrays above know
  // only the images, and these three functions take either kind of number.
  [[nodiscard]] std::size_t original_of(std::size_t number) const { return number < size() ? number : number % size(); }
  [[nodiscard]] bool has_label(std::size_t number, std::size_t label) const {
    return labels.has(original_of(number), label);
  }
  [[nodiscard]] std::uint64_t content_of(std::size_t number) const;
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
  // Whether an entry of the corpus is an image of the dataset.
  [[nodiscard]] bool takes(const io::Entry& entry) const;
  // The positions in `images`, sorted by the order of the images in the corpus.
  [[nodiscard]] Indices corpus_order(Images images) const;
};

// The functions that take a Job are collective, and each rank passes its block of the entries.

// Makes the dataset of the labelled entries without a problem. Throws InputError if they cannot be evaluated. Entries
// that have no hash yet count as all different.
Dataset make_dataset(const Job& job, const io::Entries& entries, const Options& options);
// The dataset of a corpus whose labels do not make a classifier yet.
Dataset dataset_without_images(const Job& job, const io::Entries& entries, const Options& options);
// Draws the folds from the dataset's units, unless the corpus gives the folds.
void draw_folds(const Job& job, const Options& options, Dataset& dataset);
// The number of images in each class, including images that have a problem.
using ClassSizes = std::map<std::string, std::size_t>;
ClassSizes class_sizes(const Job& job, const io::Entries& entries, const Options& options);
// The entries with a label, or those without, that have a problem, each with its reason.
io::Examples skipped_images(const Job& job, const io::Entries& entries, bool labelled);
// The error message if more images are skipped than --max-skipped allows, or else an empty string.
std::string too_many_skipped(const Job& job, const io::Entries& entries, const Options& options);

std::string protocol_name(const Dataset& dataset);

}  // namespace imk
