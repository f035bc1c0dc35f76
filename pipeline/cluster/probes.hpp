#pragma once

#include "pipeline/arrays/matrix.hpp"

namespace imk {

// Query points, which measure how near a set of descriptors comes to each of them. Products are taken in 16-bit whole
// numbers, so a squared distance is exact to about 1e-4 of the two vectors' squared lengths.
class Probes {
 public:
  explicit Probes(const Matrix& points);

  // A column with the squared distance from each point to its nearest row in `set`; zeros if `set` is empty.
  [[nodiscard]] Matrix distances_to(const Matrix& set) const;

  // Rows as multiples of their own steps.
  struct Rounded {
    Matrix pairs;  // two 16-bit multiples in the bits of each float
    std::vector<float> steps, squared_norms;
  };

 private:
  std::size_t count_;
  Rounded points_;  // `pairs` holds the points as columns, in one panel after another
};

}  // namespace imk
