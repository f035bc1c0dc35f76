#pragma once

#include "pipeline/costs/effort.hpp"
#include "pipeline/gram/kernel_source.hpp"
#include "pipeline/training/centers/search_sample.hpp"

// The search for discriminative centers: descriptors that distinguish a class from the rest.
namespace imk {

struct DiscriminativeCenters {
  // centers[type][fold] were chosen without that inner fold, and centers[type][kNoInnerFold] by all images. The list is
  // empty for a type whose centers are not discriminative.
  std::vector<std::vector<Matrix>> centers;
  std::vector<std::vector<CenterAxes>> axes;  // of those centers, which saw the same labels
  Contents search_images;                     // the hashes of the images whose labels the search saw

  // Returns `set` with the centers and axes that were chosen without `held_out_fold`, which may be kNoInnerFold.
  [[nodiscard]] CenterSet put_into(CenterSet set, std::size_t held_out_fold) const;
};

void describe(io::Like<DiscriminativeCenters> auto& record, const auto& member) {
  member("centers", record.centers);
  member("axes", record.axes);
  member("choosers", record.search_images);
}

// Collective. Searches the descriptors, as normalized by `source`, of those `features` that take discriminative
// centers. `key` identifies the result, for checkpoints.
DiscriminativeCenters search_centers(const KernelSource& source, const Options& options, const Indices& features,
                                     const SearchSample& sample, const io::Key& key);

// Estimates for the search: bytes on a node, and seconds of one core.
double search_memory(const Workload& work);
double search_seconds(const Workload& work, double train, const Speeds& speeds);

}  // namespace imk
