#pragma once

#include "io/run_directory.hpp"
#include "pipeline/model/describer.hpp"
#include "pipeline/rows/dataset.hpp"
#include "pipeline/rows/feature_store.hpp"
#include "pipeline/rows/spread_sample.hpp"

namespace imk {

// What a fit works from: a run's images, with the features of its setting.
struct Workspace {
  Job& job;
  io::RunDirectory run;
  const io::Entries& entries;  // this rank's
  FeatureStore store;
  const Dataset& dataset;

  [[nodiscard]] Contents contents(Images images) const { return pick(dataset.contents, images); }
  [[nodiscard]] Targets labels(Images images) const { return dataset.labels.subset(images); }
  // These two are collective. The first gives a stratified part of `images`.
  [[nodiscard]] Indices sample_of(Images images, const Sampling& how) const {
    const Images own = images.first(job.end_row(images.size())).subspan(job.first_row(images.size()));
    return pick(images, spread_sample(job, labels(own), class_count(), contents(own), how));
  }
  [[nodiscard]] io::Entries entries_of(Images images) const {
    return io::fetch_entries(job, entries, pick(dataset.entries, images));
  }
  // By its number in the corpus.
  [[nodiscard]] const io::Entry& own_entry(std::size_t number) const { return entries[number - entries[0].number]; }
  [[nodiscard]] std::size_t class_count() const { return dataset.classes.size(); }
};

// One for the settings that have the same feature types. Only a sweep has several.
using TypesKey = std::array<std::vector<std::string>, 2>;
using Workspaces = std::map<TypesKey, Workspace>;

inline TypesKey types_key(const Options& options) { return {options.features, twinned_features(options)}; }

}  // namespace imk
