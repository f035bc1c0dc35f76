#pragma once

#include <cstdint>
#include <vector>

#include "pipeline/arrays/targets.hpp"

namespace imk {

struct Partition {
  Indices train, test;
};

// Joins images that share a key of either kind (a group, or their bytes; 0 is no key) into units that no fold may
// split. Returns each image's unit, named by the least `contents` value in it, so that the order of images does not
// matter.
std::vector<std::uint64_t> units_of(const std::vector<std::uint64_t>& groups,
                                    const std::vector<std::uint64_t>& contents);

// Each image's fold, with every class spread as evenly as whole units allow.
std::vector<int> stratified_folds(const Targets& labels, const std::vector<std::uint64_t>& units, std::size_t folds,
                                  std::uint64_t seed);

// The images outside and inside a fold.
Partition hold_out(const std::vector<int>& folds, int fold);

// `size` images, ascending, with the strata in proportion but at least `floor` of each where there is room. A larger
// sample holds every smaller one. `keys` fix each image's draw.
Indices stratified_sample(const std::vector<int>& strata, const std::vector<std::uint64_t>& keys, std::size_t size,
                          std::size_t floor, std::uint64_t seed);

}  // namespace imk
