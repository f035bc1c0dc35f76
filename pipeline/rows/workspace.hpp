#pragma once

#include "io/run_directory.hpp"
#include "pipeline/model/describer.hpp"
#include "pipeline/rows/dataset.hpp"
#include "pipeline/rows/feature_store.hpp"

namespace imk {

struct Sampling {
  std::size_t size = 0, least_of_class = 0;
  std::uint64_t seed = 0;
};

// What a fit works from: a run's images, with the features of its setting.
struct Workspace {
  Job& job;
  io::RunDirectory run;
  const io::Entries& entries;  // this rank's
  FeatureStore store;
  const Dataset& dataset;

  [[nodiscard]] Contents contents(Images images) const { return pick(dataset.contents, images); }
  [[nodiscard]] Targets labels(Images images) const { return dataset.labels.subset(images); }
  // These two are collective. The first gives a stratified part of `images`, which one rank of each node draws.
  [[nodiscard]] Indices sample_of(Images images, const Sampling& how) const {
    const auto positions = once_a_node(job.world, [&] {
      return stratified_sample(labels(images).strata(), contents(images), how.size, how.least_of_class, how.seed);
    });
    return pick(images, positions);
  }
  [[nodiscard]] io::Entries entries_of(Images images) const {
    return io::fetch_entries(job, entries, pick(dataset.entries, images));
  }
  [[nodiscard]] std::size_t class_count() const { return dataset.classes.size(); }
};

// By their --features. Only a sweep has several.
using Workspaces = std::map<std::vector<std::string>, Workspace>;

}  // namespace imk
