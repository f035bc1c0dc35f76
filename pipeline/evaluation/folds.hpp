#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "pipeline/arrays/targets.hpp"

namespace imk {

// A unit is a set of images that no fold may split: the images of a group, and their copies. A unit is identified by
// its least hash, so that the order of images does not matter.
struct UnitLink {
  std::uint64_t one = 0, other = 0;

  auto operator<=>(const UnitLink&) const = default;  // NOLINT(modernize-use-nullptr)
};
// Union-find over units. The root of a set of joined units is its least hash.
class JoinedUnits {
 public:
  void join(UnitLink link);
  std::uint64_t root_of(std::uint64_t unit);

 private:
  std::unordered_map<std::uint64_t, std::uint64_t> parents_;  // of all but the roots
};

// The number of distinct units, or `most` if that is less.
std::size_t units_up_to(std::size_t most, std::span<const std::uint64_t> units);

// Replaces each of `units` by its root under the links.
std::vector<std::uint64_t> with_joined_units(std::vector<std::uint64_t> units, std::span<const UnitLink> links);

// Each image's fold, with every class divided among the folds as evenly as whole units allow.
std::vector<int> stratified_folds(const Targets& labels, std::span<const std::uint64_t> units, std::size_t folds,
                                  std::uint64_t seed);

}  // namespace imk
