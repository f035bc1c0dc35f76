#pragma once

#include "pipeline/evaluation/folds.hpp"
#include "pipeline/model/label_text.hpp"
#include "pipeline/rows/shard_inventory.hpp"

namespace imk {

enum class Protocol { kStratified, kGrouped, kGivenFolds, kSplit };

// The usable, labelled images. They are numbered in order of their content hashes, so that no result depends on how
// files are named, listed or packed.
struct Dataset {
  std::vector<std::string> classes;  // in byte order
  Contents contents;
  Targets labels;
  std::vector<int> folds;  // under a split, 0 for test images and -1 for training images
  std::size_t fold_count = 0;
  Protocol protocol = Protocol::kStratified;
  std::vector<std::string> dropped_classes;  // for --min-class-size

  // On the first rank only.
  Indices entries;                   // each image's place in the corpus
  std::vector<std::uint64_t> units;  // images that share one stay in one fold

  [[nodiscard]] std::size_t size() const { return labels.size(); }
  [[nodiscard]] std::string text_of(Labels some) const { return label_text(classes, some); }
  [[nodiscard]] Partition fold(std::size_t number) const { return hold_out(folds, static_cast<int>(number)); }
  // Collective. Gives the other ranks their part of the first rank's dataset.
  void share(const Job& job);
  // For the first rank. `images`, reordered as the corpus lists them; the result holds positions in `images`.
  [[nodiscard]] Indices corpus_order(const Indices& images) const;
};

// Of the labelled entries without a problem. Throws InputError if they cannot be evaluated. Entries that have no hash
// yet count as all different.
Dataset make_dataset(const io::Entries& entries, const Options& options);

// The message for a corpus in which more labelled entries have a problem than --max-skipped allows; else empty.
std::string too_many_skipped(const io::Entries& entries, const Options& options);

std::string protocol_name(const Dataset& dataset);

}  // namespace imk
