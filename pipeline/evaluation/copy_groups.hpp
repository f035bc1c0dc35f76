#pragma once

#include <functional>

#include "pipeline/evaluation/folds.hpp"

// Which copies tie their images' units together. A copy group is the images that are, or as bags hold, copies of one
// input.
namespace imk {

struct CopyMember {
  std::uint64_t group = 0;
  std::uint32_t image = 0;
  float share = 1;  // of the image's members that are these copies

  auto operator<=>(const CopyMember&) const = default;  // NOLINT(modernize-use-nullptr)
};

// The members of all copy groups, ascending.
using CopyMembers = std::span<const CopyMember>;
std::vector<CopyMembers> copy_groups_in(CopyMembers members);

// The images that copies may tie together.
struct GivenUnits {
  std::span<const std::uint64_t> units;  // of each image: its given group, or else its content
  const Targets& labels;
  std::function<bool(std::size_t image)> is_given;  // whether its unit is a group or a bag
  std::function<bool(std::size_t image)> counts;    // whether it is among those that are put into folds
  std::size_t folds = 0;
};

enum class Tie : std::uint8_t {
  kFollowed,
  kEngulfing,  // one unit would hold most of a class, which its fold's training images would then lack
  kWelding,    // one unit would hold many given groups, or too much of the corpus, as with a placeholder
  kStray,      // as that, but the copies are a small part of their bag, such as blank tiles, and leak nothing
};

// One for each member. A group's are alike, but for the stray ones.
std::vector<Tie> ties_of(CopyMembers members, const GivenUnits& given);

// `names` of the images, where those of a copy group have become one if their tie is at most `loosest`.
std::vector<std::uint64_t> tied_names(std::span<const std::uint64_t> names, CopyMembers members,
                                      std::span<const Tie> ties, Tie loosest);

}  // namespace imk
