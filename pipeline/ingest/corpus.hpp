#pragma once

#include "pipeline/dataset/dataset.hpp"
#include "pipeline/ingest/index.hpp"
#include "pipeline/options/config.hpp"
#include "pipeline/shards/shard_inventory.hpp"

// A corpus's way from its listing to its shards, in the order of the functions. All of them are collective.
namespace imk {

struct Corpus {
  // This rank's block of the images or sets.
  [[nodiscard]] const io::Entries& inputs() const { return index.table.entries; }
  // What is classified: those inputs, or under --bag-column their bags.
  [[nodiscard]] io::Entries& examples() { return bags ? *bags : index.table.entries; }

  Index index;
  std::optional<io::Entries> bags;
  NetworkFiles network;  // on the root, for the model
  std::optional<Describer> describer;
  Dataset dataset;
};

// Suits the preset in `config` to a sample of the inputs, and loads the feature extractors. `options_of` gives the
// options of a config. `known_bands` is the count of bands that the run folder has stored, or 0.
Corpus open_corpus(Job& job, Index index, Config& config, const std::function<Options(const Config&)>& options_of,
                   std::size_t known_bands);

// Hashes the inputs if they were listed afresh, and gives the describer the range of deep images.
void hash_corpus(Job& job, const io::RunDirectory& run, const Options& options, Corpus& corpus);

// Gives each example that could not be decoded its reason, and takes it out of the dataset.
void skip_undecodable(const Job& job, const ShardInventory& shards, const Options& options, Corpus& corpus);

// Finds copies and near-copies, and draws the folds again so that none splits them.
void group_copies(Job& job, const io::RunDirectory& run, const ShardInventory& shards, const Options& options,
                  Corpus& corpus);

}  // namespace imk
