#include "pipeline/evaluation/folds.hpp"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "pipeline/arrays/random.hpp"

namespace imk {
namespace {

struct DrawnImage {
  std::uint64_t draw = 0;  // a random sort key, which the images of a unit share
  std::size_t image = 0;

  auto operator<=>(const DrawnImage&) const = default;  // NOLINT(modernize-use-nullptr)
};

// A run of the sorted DrawnImages.
struct Unit {
  std::uint32_t first = 0, size = 0;
  std::uint32_t rarest = UINT32_MAX;  // the size of its smallest class
};

std::vector<Unit> units_largest_first(const std::vector<DrawnImage>& drawn, const Targets& labels,
                                      const Indices& class_sizes) {
  std::vector<Unit> units;
  for (std::uint32_t i = 0; i < drawn.size(); ++i) {
    if (i == 0 || drawn[i].draw != drawn[i - 1].draw) units.push_back({.first = i});
    ++units.back().size;
    // With several labels, units with rare classes are assigned first, while every fold is still open to them.
    if (labels.exclusive()) continue;
    for (const int label : labels.of(drawn[i].image)) {
      units.back().rarest = std::min(units.back().rarest, static_cast<std::uint32_t>(class_sizes[label]));
    }
  }
  const auto earlier = [](const Unit& a, const Unit& b) {
    return a.size != b.size ? a.size > b.size : a.rarest < b.rarest;
  };
  if (!std::ranges::is_sorted(units, earlier)) std::ranges::stable_sort(units, earlier);
  return units;
}

}  // namespace

void JoinedUnits::join(UnitLink link) {
  const std::uint64_t one = root_of(link.one), other = root_of(link.other);
  if (one != other) parents_[std::max(one, other)] = std::min(one, other);
}

std::uint64_t JoinedUnits::root_of(std::uint64_t unit) {
  std::uint64_t root = unit;
  while (parents_.contains(root)) root = parents_.at(root);
  while (unit != root) unit = std::exchange(parents_.at(unit), root);
  return root;
}

std::size_t units_up_to(std::size_t most, std::span<const std::uint64_t> units) {
  std::set<std::uint64_t> some;
  for (std::size_t i = 0; i < units.size() && some.size() < most; ++i) some.insert(units[i]);
  return some.size();
}

std::vector<std::uint64_t> with_joined_units(std::vector<std::uint64_t> units, std::span<const UnitLink> links) {
  JoinedUnits joined;
  for (const UnitLink link : links) joined.join(link);
  for (std::uint64_t& unit : units) unit = joined.root_of(unit);
  return units;
}

std::vector<int> stratified_folds(const Targets& labels, std::span<const std::uint64_t> units, std::size_t folds,
                                  std::uint64_t seed) {
  const Indices class_sizes = labels.counts();
  std::vector<DrawnImage> drawn(labels.size());
  for (std::size_t i = 0; i < drawn.size(); ++i) drawn[i] = {Random(seed, units[i]).next(), i};
  std::sort(drawn.begin(), drawn.end());

  // Each unit joins the fold that has least of its classes. Ties go to the smallest fold, and then to the first.
  std::vector<int> assigned(labels.size());
  std::vector<Indices> counts(folds, Indices(class_sizes.size()));
  Indices sizes(folds);
  std::vector<double> crowding(folds);
  for (const Unit& unit : units_largest_first(drawn, labels, class_sizes)) {
    const auto images = std::span(drawn).subspan(unit.first, unit.size);
    std::size_t best = 0;
    for (std::size_t fold = 0; fold < folds; ++fold) {
      crowding[fold] = 0;
      for (const auto& [draw, i] : images) {
        for (const int label : labels.of(i)) {
          crowding[fold] += static_cast<double>(counts[fold][label]) / static_cast<double>(class_sizes[label]);
        }
      }
      if (std::tie(crowding[fold], sizes[fold]) < std::tie(crowding[best], sizes[best])) best = fold;
    }
    sizes[best] += unit.size;
    for (const auto& [draw, i] : images) {
      for (const int label : labels.of(i)) ++counts[best][label];
      assigned[i] = static_cast<int>(best);
    }
  }
  return assigned;
}

}  // namespace imk
