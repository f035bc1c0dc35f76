#include "pipeline/arrays/moments.hpp"

#include <algorithm>
#include <cmath>

namespace imk {

// Sums offsets from the first row, so that a large mean does not cancel the digits of a small variance.
Moments moments_of(std::span<const float> rows, std::size_t columns) {
  const std::vector<float> origin(rows.data(), rows.data() + columns);
  std::vector<float> sums(columns), squares(columns);
  std::size_t count = 0;
  for (const float* row = rows.data(); row < rows.data() + rows.size(); row += columns, ++count) {
    for (std::size_t k = 0; k < columns; ++k) {
      const float offset = row[k] - origin[k];
      sums[k] += offset;
      squares[k] += offset * offset;
    }
  }
  Moments moments;
  for (std::size_t k = 0; k < columns; ++k) {
    const float shift = sums[k] / static_cast<float>(count);
    moments.means.push_back(origin[k] + shift);
    moments.deviations.push_back(std::sqrt(std::max(0.0F, squares[k] / static_cast<float>(count) - shift * shift)));
  }
  return moments;
}

}  // namespace imk
