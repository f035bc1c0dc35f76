#pragma once

#include "io/run_directory.hpp"
#include "pipeline/stages/data/dataset.hpp"
#include "pipeline/stages/data/feature_store.hpp"

namespace imk {

// A run once its features are extracted: what every fit works from.
struct Workspace {
  Job& job;
  io::RunDirectory run;
  io::Entries entries;  // on the first rank only
  ShardInventory shards;
  FeatureStore store;
  Dataset dataset;

  [[nodiscard]] Contents contents(const Indices& images) const { return pick(dataset.contents, images); }
  [[nodiscard]] Targets labels(const Indices& images) const { return dataset.labels.subset(images); }
  [[nodiscard]] const io::Entry& entry(std::size_t image) const { return entries[dataset.entries[image]]; }
  [[nodiscard]] std::size_t class_count() const { return dataset.classes.size(); }
};

}  // namespace imk
