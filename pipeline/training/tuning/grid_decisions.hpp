#pragma once

#include <mutex>

#include "mpi/communicator/exchange.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

// Held-out decision values, images x classes, at each point of the tuning grid. The points are partitioned over the
// ranks in order, so an allgather of per-point results is in grid order.
class GridDecisions {
 public:
  struct Shape {
    std::size_t points = 0, images = 0, classes = 0;
  };

  // The values of some images for one class at one grid point.
  struct Part {
    std::size_t point = 0, label = 0;
    std::vector<std::uint32_t> images;
    std::vector<float> values;

    static auto fields(auto& self) { return std::tie(self.point, self.label, self.images, self.values); }
  };

  GridDecisions(mpi::World& world, const Shape& shape);

  // Thread-safe, and callable on any rank. What is posted takes effect in `deliver`.
  void post(const Part& part);
  void post_inseparable(std::size_t point, std::size_t label);
  // Collective.
  void deliver();

  // The points that this rank holds.
  [[nodiscard]] Indices local_points() const;
  // `point` must be held by this rank.
  [[nodiscard]] const Matrix& at(std::size_t point) const { return values_[point]; }
  // Collective. Gathers some rows of any point on the root.
  [[nodiscard]] Matrix gathered(std::size_t point, const Indices& rows) const;
  // A class that has no hard margin at this point, if there is one.
  [[nodiscard]] std::optional<std::size_t> inseparable(std::size_t point) const;

 private:
  [[nodiscard]] std::size_t holder(std::size_t point) const { return point * world_.size() / values_.size(); }

  mpi::World& world_;
  std::vector<Matrix> values_;
  std::vector<double> inseparable_;  // for each point, a label or -1
  std::mutex mutex_;
  mpi::Exchange<Part> exchange_;
};

}  // namespace imk
