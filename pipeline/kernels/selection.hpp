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

// For each center, a few directions onto which its selection is projected. They are rounded to bytes, since reading
// them takes longer than multiplying by them.
struct CenterAxes {
  static constexpr float kStep = 1.0F / 127;

  std::size_t count = 0;           // for each center; 0 if selections stay whole
  std::vector<std::int8_t> steps;  // centers x dimension x count

  // Adds the next center's axes, which are columns of unit length.
  void append(const Matrix& axes);
  // Projects each center's row of `selections`. Reshapes `out`.
  void project(const Matrix& selections, Matrix& out) const;
  static auto fields(auto& self) { return std::tie(self.count, self.steps); }
};

}  // namespace imk
