#pragma once

#include "pipeline/costs/effort.hpp"
#include "pipeline/gram/kernel_source.hpp"
#include "pipeline/training/centers/search_sample.hpp"

namespace imk {

struct DiscriminativeCenters {
  // For each feature type: the centers chosen without each inner fold in turn, and last those chosen by all images.
  // A type with other centers has none.
  std::vector<std::vector<Matrix>> centers;
  Contents search_images;  // the hashes of the images whose labels the search saw

  // `set` with the centers that one inner fold had no say in, or for kInnerFolds with the fit's own.
  [[nodiscard]] CenterSet put_into(CenterSet set, std::size_t judged_fold) const;
};

void describe(io::Like<DiscriminativeCenters> auto& record, const auto& member) {
  member("centers", record.centers);
  member("choosers", record.search_images);
}

// Collective. Discriminative centers among the descriptors that `source` normalizes, for those of the `features` that
// have such centers. `key` names the result, for checkpoints.
DiscriminativeCenters search_centers(const KernelSource& source, const Options& options, const Indices& features,
                                     const SearchSample& choosers, const io::Key& key);

// What that takes: bytes on a node, and seconds of one core.
double search_memory(const Workload& work);
double search_seconds(const Workload& work, double train, const Speeds& speeds);

}  // namespace imk
