#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "pipeline/arrays/targets.hpp"

namespace imk {

// A unit is some images that no fold may split: those of a group, or with the same bytes. It is named by the least hash
// in it, so that the order of images does not matter. For each unit that links join to others, this gives their name.
using UnitLink = std::pair<std::uint64_t, std::uint64_t>;
std::map<std::uint64_t, std::uint64_t> joined_units(const std::vector<UnitLink>& links);

// Each image's fold, with every class spread as evenly as whole units allow.
std::vector<int> stratified_folds(const Targets& labels, std::span<const std::uint64_t> units, std::size_t folds,
                                  std::uint64_t seed);

}  // namespace imk
