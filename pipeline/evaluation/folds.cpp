#include "pipeline/evaluation/folds.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>

#include "pipeline/arrays/random.hpp"

namespace imk {

std::vector<std::uint64_t> units_of(const std::vector<std::uint64_t>& groups,
                                    const std::vector<std::uint64_t>& contents) {
  Indices parents = first_indices(contents.size());
  const auto root = [&](std::size_t i) {
    while (parents[i] != i) i = parents[i] = parents[parents[i]];
    return i;
  };
  for (const auto* keys : {&groups, &contents}) {
    std::unordered_map<std::uint64_t, std::size_t> first_with;
    for (std::size_t i = 0; i < keys->size(); ++i) {
      if ((*keys)[i] == 0) continue;
      const std::size_t a = root(i), b = root(first_with.try_emplace((*keys)[i], i).first->second);
      parents[contents[a] < contents[b] ? b : a] = contents[a] < contents[b] ? a : b;
    }
  }
  std::vector<std::uint64_t> units(contents.size());
  for (std::size_t i = 0; i < units.size(); ++i) units[i] = contents[root(i)];
  return units;
}

std::vector<int> stratified_folds(const Targets& labels, const std::vector<std::uint64_t>& units, std::size_t folds,
                                  std::uint64_t seed) {
  const Indices class_sizes = labels.counts();
  struct Unit {
    Indices images;
    std::size_t rarest = SIZE_MAX;  // the size of its smallest class
  };
  std::map<std::uint64_t, Unit> by_draw;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    Unit& unit = by_draw[Random(seed, units[i]).next()];
    unit.images.push_back(i);
    // Where an image has several classes, the rare ones choose first, while every fold is still open to them.
    if (labels.exclusive()) continue;
    for (const int label : labels.of(i)) unit.rarest = std::min(unit.rarest, class_sizes[label]);
  }
  std::vector<const Unit*> order;
  order.reserve(by_draw.size());
  for (const auto& unit : by_draw) order.push_back(&unit.second);
  std::stable_sort(order.begin(), order.end(), [](const Unit* a, const Unit* b) {
    return a->images.size() != b->images.size() ? a->images.size() > b->images.size() : a->rarest < b->rarest;
  });

  // Each unit, largest first, joins the fold that has least of its classes, and among those the smallest.
  std::vector<int> assigned(labels.size());
  std::vector<Indices> counts(folds, Indices(class_sizes.size()));
  Indices sizes(folds);
  for (const Unit* unit : order) {
    std::vector<std::tuple<double, std::size_t, std::size_t>> choices;
    for (std::size_t fold = 0; fold < folds; ++fold) {
      double crowding = 0;
      for (const std::size_t i : unit->images) {
        for (const int label : labels.of(i)) {
          crowding += static_cast<double>(counts[fold][label]) / static_cast<double>(class_sizes[label]);
        }
      }
      choices.emplace_back(crowding, sizes[fold], fold);
    }
    const std::size_t fold = std::get<2>(*std::min_element(choices.begin(), choices.end()));
    sizes[fold] += unit->images.size();
    for (const std::size_t i : unit->images) {
      for (const int label : labels.of(i)) ++counts[fold][label];
      assigned[i] = static_cast<int>(fold);
    }
  }
  return assigned;
}

Partition hold_out(const std::vector<int>& folds, int fold) {
  Partition partition;
  for (std::size_t i = 0; i < folds.size(); ++i) (folds[i] == fold ? partition.test : partition.train).push_back(i);
  return partition;
}

Indices stratified_sample(const std::vector<int>& strata, const std::vector<std::uint64_t>& keys, std::size_t size,
                          std::size_t floor, std::uint64_t seed) {
  if (size >= strata.size()) return first_indices(strata.size());
  const auto last_stratum = static_cast<std::size_t>(*std::max_element(strata.begin(), strata.end()));
  std::vector<std::vector<std::pair<std::uint64_t, std::size_t>>> draws(last_stratum + 1);
  for (std::size_t i = 0; i < strata.size(); ++i) draws[strata[i]].emplace_back(Random(seed, ~keys[i]).next(), i);
  std::vector<std::tuple<double, std::uint64_t, std::size_t>> queue;
  for (auto& stratum : draws) {
    std::sort(stratum.begin(), stratum.end());
    for (std::size_t place = 0; place < stratum.size(); ++place) {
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
