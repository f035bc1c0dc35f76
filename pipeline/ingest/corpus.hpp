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
  [[nodiscard]] const io::Entries& examples() const { return bags ? *bags : index.table.entries; }

  Index index;
  std::optional<io::Entries> bags;
  io::Entries sample;    // a few images of usual sizes
  NetworkFiles network;  // on the root, for the model
  std::optional<Describer> describer;
  Dataset dataset;
};

// Whether a run keeps this example in its shards.
inline bool is_stored(const io::Entry& example, const Dataset& dataset, const Options& options) {
  return options.with_unlabelled() ? options.reads(example) : dataset.takes(example);
}

// Adapts the preset in `config` to a sample of the inputs, and loads the feature extractors. `options_of` gives the
// options of a config. `stored_bands` is the number of bands that the run folder has stored, or 0.
Corpus open_corpus(Job& job, Index index, Config& config, const std::function<Options(const Config&)>& options_of,
                   std::size_t stored_bands);

// Warns if most images are far more elongated than a network's input. It decodes a few images.
void warn_of_squeezing(const Job& job, const Corpus& corpus);

// Hashes the inputs if they were listed afresh, and gives the describer the range of deep images.
void hash_corpus(Job& job, const io::RunDirectory& run, const Options& options, Corpus& corpus);

// Training needs the kinds and signatures of the labelled inputs only.
ShardInventory::KeepsInput labelled_inputs(const Job& job, const Corpus& corpus);

// Records why each undecodable example was skipped. Returns whether any was.
bool skip_undecodable(const Job& job, const ShardInventory& shards, const Options& options, Corpus& corpus);

// Finds copies and near-copies, and draws the folds again so that copies stay in one fold.
void group_copies(Job& job, const io::RunDirectory& run, const ShardInventory& shards, const Options& options,
                  Corpus& corpus);

}  // namespace imk
