#pragma once

#include <map>

#include "io/run_folder/run_directory.hpp"
#include "pipeline/dataset/dataset.hpp"
#include "pipeline/evaluation/stratified_sample.hpp"
#include "pipeline/shards/feature_store.hpp"

namespace imk {

// What a fit works from: a run's dataset, and its shards with the feature types of one setting.
struct Workspace {
  [[nodiscard]] std::size_t class_count() const { return dataset.classes.size(); }
  // `images`, and then their other views, up to `views` of each image.
  [[nodiscard]] Indices with_views(Images images, std::size_t views) const;
  // In these four functions, `images` may include views.
  [[nodiscard]] Indices originals(Images images) const;
  [[nodiscard]] Contents contents(Images images) const;
  [[nodiscard]] Targets labels(Images images) const { return dataset.labels.subset(originals(images)); }
  [[nodiscard]] std::vector<std::uint64_t> units(Images images) const { return pick(dataset.units, originals(images)); }
  // One of this rank's entries, by its number in the corpus.
  [[nodiscard]] const io::Entry& local_entry(std::size_t number) const { return entries[number - entries[0].number]; }
  // Whether the examples are sets or bags, whose evidence needs names as well as positions.
  [[nodiscard]] bool has_sets_or_bags(const Options& options) const;

  // The other methods are collective.
  [[nodiscard]] Shared<std::size_t> training_images(std::optional<std::size_t> fold) const;
  // `images` with all their views, held once per node.
  [[nodiscard]] Shared<std::size_t> with_all_views(const Shared<std::size_t>& images) const;
  // A stratified sample of `images`. The overload with a `size` keeps enough of each class for the inner folds.
  [[nodiscard]] Indices sample_of(Images images, const Sampling& how) const;
  [[nodiscard]] Indices sample_of(Images images, std::size_t size, std::uint64_t seed) const;
  [[nodiscard]] io::Entries entries_of(Images images) const;

  Job& job;
  io::RunDirectory run;
  const io::Entries& entries;  // this rank's block of the corpus
  FeatureStore store;
  const Dataset& dataset;
};

// Settings with the same features and discriminative variants share a workspace. Only a sweep has several.
using TypesKey = std::array<std::vector<std::string>, 2>;
using Workspaces = std::map<TypesKey, Workspace>;

inline TypesKey types_key(const Options& options) { return {options.features, features_with_variants(options)}; }

}  // namespace imk
