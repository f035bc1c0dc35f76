#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "pipeline/arrays/targets.hpp"

namespace imk {

// A unit is some images that no fold may split: those of a group, and copies. It is named by the least hash in it, so
// that the order of images does not matter.
struct UnitLink {
  std::uint64_t one = 0, other = 0;

  auto operator<=>(const UnitLink&) const = default;  // NOLINT(modernize-use-nullptr)
};
// Units that links have joined, of which the least name stands for all.
class JoinedUnits {
 public:
  void join(UnitLink link);
  std::uint64_t root_of(std::uint64_t unit);

 private:
  std::unordered_map<std::uint64_t, std::uint64_t> parents_;  // of all but the roots
};

// How many different ones there are, if those are fewer than `most`.
std::size_t units_up_to(std::size_t most, std::span<const std::uint64_t> units);

// Those of `units` that links join get one name.
std::vector<std::uint64_t> with_joined_units(std::vector<std::uint64_t> units, std::span<const UnitLink> links);

// Each image's fold, with every class spread as evenly as whole units allow.
std::vector<int> stratified_folds(const Targets& labels, std::span<const std::uint64_t> units, std::size_t folds,
                                  std::uint64_t seed);

}  // namespace imk
