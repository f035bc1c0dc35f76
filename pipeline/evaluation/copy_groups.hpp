#pragma once

#include <functional>

#include "pipeline/evaluation/folds.hpp"

// Decides which copies merge the units of their images. A copy group is the images that are copies of one input, or
// that are bags with such a copy among their members.
namespace imk {

struct CopyMember {
  std::uint64_t group = 0;
  std::uint32_t image = 0;
  float share = 1;  // the fraction of the bag's members that are these copies

  auto operator<=>(const CopyMember&) const = default;  // NOLINT(modernize-use-nullptr)
};

// The members of all copy groups, ascending.
using CopyMembers = std::span<const CopyMember>;

// The images and their units, before copies merge any.
struct GivenUnits {
  std::span<const std::uint64_t> units;  // of each image: its given group, or else its content
  const Targets& labels;
  std::function<bool(std::size_t image)> is_given;  // whether the image's unit is a group or a bag
  std::function<bool(std::size_t image)> counts;    // whether the image is assigned to a fold
  std::size_t folds = 0;
};

// kMerged if a copy group merges its units, and else the reason why it does not. The order matters to
// `merged_hashes`. If merging would leave fewer units than folds, every group gets one of the two reasons.
enum class MergeVerdict : std::uint8_t {
  kMerged,
  kAbsorbsClass,   // one unit would hold most of a class, which the other folds would then lack
  kMergesTooMuch,  // one unit would hold many given groups, or too much of the corpus, as with a placeholder
  kMinorInBag,     // likewise, but the copies are a small part of their bag, such as blank tiles, and leak nothing
};

// The verdict of each member. All members of a copy group have the same verdict, except for any with kMinorInBag.
std::vector<MergeVerdict> merge_verdicts(CopyMembers members, const GivenUnits& given);

// The images' hashes, `hashes`, where the members of a copy group whose verdict is at most `last_merged` share one
// hash.
std::vector<std::uint64_t> merged_hashes(std::span<const std::uint64_t> hashes, CopyMembers members,
                                         std::span<const MergeVerdict> verdicts, MergeVerdict last_merged);

}  // namespace imk
