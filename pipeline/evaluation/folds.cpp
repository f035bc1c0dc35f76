#include "pipeline/evaluation/folds.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "pipeline/arrays/random.hpp"

namespace imk {
namespace {

using DrawnImage = std::pair<std::uint64_t, std::size_t>;  // its draw, and its number

// A run of drawn images.
struct Unit {
  std::uint32_t first = 0, size = 0;
  std::uint32_t rarest = UINT32_MAX;  // the size of its smallest class
};

std::vector<Unit> units_in_turn(const std::vector<DrawnImage>& drawn, const Targets& labels,
                                const Indices& class_sizes) {
  std::vector<Unit> units;
  for (std::uint32_t i = 0; i < drawn.size(); ++i) {
    if (i == 0 || drawn[i].first != drawn[i - 1].first) units.push_back({.first = i});
    ++units.back().size;
    // Where an image has several classes, the rare ones choose first, while every fold is still open to them.
    if (labels.exclusive()) continue;
    for (const int label : labels.of(drawn[i].second)) {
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

std::map<std::uint64_t, std::uint64_t> joined_units(const std::vector<UnitLink>& links) {
  std::map<std::uint64_t, std::uint64_t> parents;
  const auto root = [&](std::uint64_t unit) {
    while (parents.try_emplace(unit, unit).first->second != unit) unit = parents[unit] = parents[parents[unit]];
    return unit;
  };
  for (const auto& [one, other] : links) {
    const std::uint64_t a = root(one), b = root(other);
    parents[std::max(a, b)] = std::min(a, b);
  }
  for (auto& [unit, parent] : parents) parent = root(unit);
  return parents;
}

std::vector<int> stratified_folds(const Targets& labels, std::span<const std::uint64_t> units, std::size_t folds,
                                  std::uint64_t seed) {
  const Indices class_sizes = labels.counts();
  std::vector<DrawnImage> drawn(labels.size());
  for (std::size_t i = 0; i < drawn.size(); ++i) drawn[i] = {Random(seed, units[i]).next(), i};
  std::sort(drawn.begin(), drawn.end());

  // Each unit, largest first, joins the fold that has least of its classes, and among those the smallest.
  std::vector<int> assigned(labels.size());
  std::vector<Indices> counts(folds, Indices(class_sizes.size()));
  Indices sizes(folds);
  std::vector<std::tuple<double, std::size_t, std::size_t>> choices;
  for (const Unit& unit : units_in_turn(drawn, labels, class_sizes)) {
    const auto images = std::span(drawn).subspan(unit.first, unit.size);
    choices.clear();
    for (std::size_t fold = 0; fold < folds; ++fold) {
      double crowding = 0;
      for (const auto& [draw, i] : images) {
        for (const int label : labels.of(i)) {
          crowding += static_cast<double>(counts[fold][label]) / static_cast<double>(class_sizes[label]);
        }
      }
      choices.emplace_back(crowding, sizes[fold], fold);
    }
    const std::size_t fold = std::get<2>(*std::min_element(choices.begin(), choices.end()));
    sizes[fold] += unit.size;
    for (const auto& [draw, i] : images) {
      for (const int label : labels.of(i)) ++counts[fold][label];
      assigned[i] = static_cast<int>(fold);
    }
  }
  return assigned;
}

Indices stratified_sample(std::span<const int> strata, std::span<const std::uint64_t> keys, std::size_t size,
                          std::size_t floor, std::uint64_t seed) {
  if (size >= strata.size()) return first_indices(strata.size());
  const auto last_stratum = static_cast<std::size_t>(*std::max_element(strata.begin(), strata.end()));
  std::vector<std::vector<DrawnImage>> draws(last_stratum + 1);
  for (std::size_t i = 0; i < strata.size(); ++i) draws[strata[i]].emplace_back(Random(seed, ~keys[i]).next(), i);
  std::vector<std::tuple<double, std::uint64_t, std::size_t>> queue;
  for (auto& stratum : draws) {
    // Each stratum is within half an image of its share, so no later turn than this can come up.
    const std::size_t share = divide_up((size + draws.size()) * stratum.size(), strata.size());
    const std::size_t most = std::min(stratum.size(), std::max(floor, share + 1));
    std::partial_sort(stratum.data(), stratum.data() + most, stratum.data() + stratum.size());
    for (std::size_t place = 0; place < most; ++place) {
      const double turn = place < floor ? -static_cast<double>(floor - place)
                                        : (static_cast<double>(place) + 0.5) / static_cast<double>(stratum.size());
      queue.emplace_back(turn, stratum[place].first, stratum[place].second);
    }
  }
  std::nth_element(queue.data(), queue.data() + size, queue.data() + queue.size());
  Indices sample;
  for (std::size_t i = 0; i < size; ++i) sample.push_back(std::get<2>(queue[i]));
  std::sort(sample.begin(), sample.end());
  return sample;
}

}  // namespace imk
