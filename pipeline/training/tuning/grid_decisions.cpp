#include "pipeline/training/tuning/grid_decisions.hpp"

#include <utility>

#include "pipeline/arrays/reshaping.hpp"

namespace imk {

GridDecisions::GridDecisions(mpi::World& world, const Shape& shape)
    : world_(world), values_(shape.points), inseparable_(shape.points, -1), exchange_(world) {
  for (const std::size_t point : local_points()) values_[point] = Matrix(shape.images, shape.classes);
}

void GridDecisions::post(const Part& part) {
  if (!part.images.empty()) exchange_.post(holder(part.point), part);
}

void GridDecisions::post_inseparable(std::size_t point, std::size_t label) {
  const std::lock_guard lock(mutex_);
  inseparable_[point] = std::max(inseparable_[point], static_cast<double>(label));
}

void GridDecisions::deliver() {
  exchange_.receive([&](const Part& part) {
    for (std::size_t i = 0; i < part.images.size(); ++i) {
      values_[part.point].at(part.images[i])[part.label] = part.values[i];
    }
  });
  world_.allreduce_maxima(inseparable_);
}

Indices GridDecisions::local_points() const {
  Indices points = first_indices(values_.size());
  std::erase_if(points, [&](std::size_t point) { return holder(point) != world_.rank(); });
  return points;
}

Matrix GridDecisions::gathered(std::size_t point, const Indices& rows) const {
  std::vector<Matrix> local;
  if (holder(point) == world_.rank()) local.push_back(rows_of(values_[point], rows));
  local = world_.gather(std::move(local));
  return local.empty() ? Matrix() : std::move(local[0]);
}

std::optional<std::size_t> GridDecisions::inseparable(std::size_t point) const {
  if (inseparable_[point] < 0) return std::nullopt;
  return static_cast<std::size_t>(inseparable_[point]);
}

}  // namespace imk
