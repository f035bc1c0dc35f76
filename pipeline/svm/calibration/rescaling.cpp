#include "pipeline/svm/calibration/rescaling.hpp"

#include <cmath>

#include "pipeline/svm/precomputed.hpp"

namespace imk {

ColumnMoments::ColumnMoments(const Matrix& values) : means(values.columns), squares(values.columns) {
  std::vector<double> counts(values.columns);
  for (std::size_t r = 0; r < values.rows; ++r) {
    for (std::size_t c = 0; c < values.columns; ++c) {
      const double value = values.at(r)[c], step = value - means[c];
      if (value <= kAbsentClass) continue;
      means[c] += step / ++counts[c];
      squares[c] += step * (value - means[c]);
    }
  }
}

namespace {

// The standard deviation of `to` over that of `from`, pooled over the classes whose values vary in both.
double deviation_ratio(const ColumnMoments& from, const ColumnMoments& to) {
  double from_squares = 0, to_squares = 0;
  for (std::size_t c = 0; c < from.squares.size(); ++c) {
    if (from.squares[c] == 0 || to.squares[c] == 0) continue;
    from_squares += from.squares[c];
    to_squares += to.squares[c];
  }
  return from_squares > 0 ? std::sqrt(to_squares / from_squares) : 1;
}

}  // namespace

double spreading_power(const Matrix& fewer, const Matrix& more, double size_ratio) {
  return std::log(deviation_ratio(ColumnMoments(fewer), ColumnMoments(more))) / std::log(size_ratio);
}

Rescaling Rescaling::matching(const Matrix& values, const Matrix& reference) {
  const ColumnMoments from(values), to(reference);
  Rescaling rescaling{.factor = deviation_ratio(from, to)};
  for (std::size_t c = 0; c < values.columns; ++c) {
    rescaling.offsets.push_back(to.means[c] - rescaling.factor * from.means[c]);
  }
  return rescaling;
}

void Rescaling::apply(Matrix& values) const {
  for (std::size_t r = 0; r < values.rows; ++r) {
    for (std::size_t c = 0; c < values.columns; ++c) {
      float& value = values.at(r)[c];
      if (value > kAbsentClass) value = static_cast<float>(factor * value + offsets[c]);
    }
  }
}

}  // namespace imk
