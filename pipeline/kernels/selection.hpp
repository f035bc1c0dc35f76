#pragma once

#include <cstdint>
#include <vector>

#include "pipeline/arrays/matrix.hpp"

namespace imk {

// The mapping Phi of the paper's proposition 1: for each center, the mean of a set's nearest descriptors.
class Selector {
 public:
  Selector(const Matrix& centers, std::size_t neighbors);

  // Writes the row numbers of each center's min(neighbors, set.rows) nearest descriptors. Ties go to the earlier row.
  void nearest(const Matrix& set, std::vector<std::uint32_t>& rows) const;
  // Writes each center's selected descriptor as a row of `selections`, which is reshaped.
  void select(const Matrix& set, Matrix& selections) const;

 private:
  void nearest_directly(const Matrix& set, std::vector<std::uint32_t>& rows) const;

  std::size_t centers_, neighbors_;
  Matrix transposed_;  // a column for each center, padded to whole vectors, above a row of ones
};

}  // namespace imk
