#pragma once

#include "pipeline/training/choosers.hpp"

namespace imk {

struct SearchedCenters {
  // For each feature type: the centers chosen without each inner fold in turn, and last those chosen by all images.
  // A type with other centers has none.
  std::vector<std::vector<Matrix>> centers;
  Contents choosers;

  // `set` with the centers that one inner fold had no say in, or for kInnerFolds with the fit's own.
  [[nodiscard]] CenterSet put_into(CenterSet set, std::size_t judged_fold) const;
};

void describe(io::Like<SearchedCenters> auto& record, const auto& member) {
  member("centers", record.centers);
  member("choosers", record.choosers);
}

// Collective. Discriminative centers among the descriptors that `source` normalizes, for those of the `features` that
// have such centers. `key` names the result, for checkpoints.
SearchedCenters search_centers(const BlockSource& source, const Options& options, const Indices& features,
                               const Choosers& choosers, const io::Key& key);

// What that takes: bytes on a node, and seconds of one core.
double search_memory(const Workload& work);
double search_seconds(const Workload& work, double train, const Speeds& speeds);

}  // namespace imk
