#pragma once

#include <cstdint>
#include <span>

#include "pipeline/arrays/matrix.hpp"

namespace imk {

// A coefficient that changes, with its column of kernel values.
struct ColumnChange {
  const float* column = nullptr;
  double before = 0, after = 0;
};

// An SVM's outputs, sums of coefficients times kernel values, in fixed point. Each product is rounded to a whole number
// of units, and a change takes out exactly what the old coefficient put in. So an output depends on the coefficients
// alone: not on the steps that led to them, nor on the order or the batches in which their columns came.
class OutputScale {
 public:
  // For a problem of `rows` rows, with upper bounds on the cost and on the kernel values.
  OutputScale(std::size_t rows, double cost, double kernel_value);

  [[nodiscard]] double value(std::int64_t output) const { return static_cast<double>(output) * unit_; }
  // Applies the changes to `outputs[rows]`. Both ends of `rows` are multiples of kMaxLanes.
  void apply(std::span<const ColumnChange> changes, Range rows, std::int64_t* outputs) const;

 private:
  double anchor_;  // adding a product to the anchor rounds the product, and leaves its units in the low bits
  double unit_;
};

}  // namespace imk
