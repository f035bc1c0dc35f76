#pragma once

#include <cstdint>
#include <vector>

#include "pipeline/arrays/targets.hpp"

namespace imk {

// A unit is some images that no fold may split: those of a group, and copies. It is named by the least hash in it, so
// that the order of images does not matter.
struct UnitLink {
  std::uint64_t one = 0, other = 0;

  auto operator<=>(const UnitLink&) const = default;  // NOLINT(modernize-use-nullptr)
};
// Those of `units` that links join get one name.
std::vector<std::uint64_t> with_joined_units(std::vector<std::uint64_t> units, std::span<const UnitLink> links);

// Each image's fold, with every class spread as evenly as whole units allow.
std::vector<int> stratified_folds(const Targets& labels, std::span<const std::uint64_t> units, std::size_t folds,
                                  std::uint64_t seed);

}  // namespace imk
