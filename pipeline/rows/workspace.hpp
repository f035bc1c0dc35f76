#pragma once

#include "io/run_directory.hpp"
#include "pipeline/rows/dataset.hpp"
#include "pipeline/rows/feature_store.hpp"

namespace imk {

// A run's images, once their features are extracted.
struct Extracted {
  io::Entries entries;  // on the first rank only
  ShardInventory shards;
  Dataset dataset;
};

// What a fit works from: those images, with the features of its setting.
struct Workspace {
  Job& job;
  io::RunDirectory run;
  const io::Entries& entries;
  const ShardInventory& shards;
  FeatureStore store;
  const Dataset& dataset;

  [[nodiscard]] Contents contents(const Indices& images) const { return pick(dataset.contents, images); }
  [[nodiscard]] Targets labels(const Indices& images) const { return dataset.labels.subset(images); }
  [[nodiscard]] const io::Entry& entry(std::size_t image) const { return entries[dataset.entries[image]]; }
  [[nodiscard]] std::size_t class_count() const { return dataset.classes.size(); }
};

// By their --features. Only a sweep has several.
using Workspaces = std::map<std::vector<std::string>, Workspace>;

}  // namespace imk
