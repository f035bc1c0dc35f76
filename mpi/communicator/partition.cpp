#include "mpi/communicator/partition.hpp"

#include <algorithm>
#include <numeric>
#include <queue>

namespace imk::mpi {

Block even_block(std::size_t count, std::size_t part, std::size_t parts, std::size_t grain) {
  const std::size_t grains = (count + grain - 1) / grain;
  const auto cut = [&](std::size_t at) { return std::min(count, grains * at / parts * grain); };
  return {cut(part), cut(part + 1)};
}

std::vector<std::size_t> assign_tasks(std::span<const double> costs, std::span<const double> capacities) {
  std::vector<std::size_t> order(costs.size()), parts(costs.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) { return costs[a] > costs[b]; });
  using Load = std::pair<double, std::size_t>;
  std::priority_queue<Load, std::vector<Load>, std::greater<>> loads;
  for (std::size_t part = 0; part < capacities.size(); ++part) loads.emplace(0, part);
  for (const std::size_t task : order) {
    const auto [load, idlest] = loads.top();
    loads.pop();
    loads.emplace(load + costs[task] / capacities[idlest], idlest);
    parts[task] = idlest;
  }
  return parts;
}

}  // namespace imk::mpi
