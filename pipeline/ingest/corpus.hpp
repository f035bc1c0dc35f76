#pragma once

#include "pipeline/dataset/dataset.hpp"
#include "pipeline/ingest/index.hpp"
#include "pipeline/options/config.hpp"
#include "pipeline/shards/shard_inventory.hpp"

// The steps from a corpus's listing to its dataset, in the order in which they run. All functions are collective.
namespace imk {

struct Corpus {
  // This rank's block of the images or sets.
  [[nodiscard]] const io::Entries& inputs() const { return index.table.entries; }
  // What is classified: the inputs, or under --bag-column their bags.
  [[nodiscard]] io::Entries& examples() { return bags ? *bags : index.table.entries; }

  Index index;
  std::optional<io::Entries> bags;
  NetworkFiles network;  // on the root, for the model
  std::optional<Describer> describer;
  Dataset dataset;
};

// Adapts the preset in `config` to a sample of the inputs, and loads the feature extractors. `options_of` gives the
// options of a config. `stored_bands` is the number of bands that the run folder has stored, or 0.
Corpus open_corpus(Job& job, Index index, Config& config, const std::function<Options(const Config&)>& options_of,
                   std::size_t stored_bands);

// Hashes the inputs if they were listed afresh, and gives the describer the range of deep images.
void hash_corpus(Job& job, const io::RunDirectory& run, const Options& options, Corpus& corpus);

// Records why each undecodable example was skipped, and takes it out of the dataset.
void skip_undecodable(const Job& job, const ShardInventory& shards, const Options& options, Corpus& corpus);

// Finds copies and near-copies, and draws the folds again so that copies stay in one fold.
void group_copies(Job& job, const io::RunDirectory& run, const ShardInventory& shards, const Options& options,
                  Corpus& corpus);

}  // namespace imk
