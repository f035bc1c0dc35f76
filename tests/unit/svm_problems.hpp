#pragma once

#include <cmath>

#include "pipeline/svm/precomputed.hpp"
#include "tests/unit/support.hpp"

namespace imk {

struct Stored {
  explicit Stored(const Matrix& values) : cells(PrecomputedGram::cells_for(values.rows)), gram(cells, values.rows) {
    gram.set_block(0, 0, values.rows, values.rows, values.at(0));
  }
  [[nodiscard]] Svm train(const std::vector<int>& labels, std::size_t label, double cost, double rare_cost = 0) const {
    return train_one_against_rest(gram, Targets(labels), label, cost, rare_cost);
  }
  [[nodiscard]] double decision(const Svm& svm, std::size_t row) const {
    double sum = svm.bias;
    for (std::size_t i = 0; i < svm.support.size(); ++i) sum += svm.coefficients[i] * gram.at(row, svm.support[i]);
    return sum;
  }

  std::vector<double> cells;
  PrecomputedGram gram;
};

inline Matrix gaussian_gram(const Matrix& points) {
  Matrix gram(points.rows, points.rows);
  for (std::size_t i = 0; i < gram.values.size(); ++i) {
    gram.values[i] = std::exp(-2 * squared_distance(points.row(i / points.rows), points.row(i % points.rows)));
  }
  return gram;
}

// Inside or outside a circle whose edge is blurred.
inline std::vector<int> ring_labels(const Matrix& points, Random& random) {
  std::vector<int> labels;
  for (std::size_t r = 0; r < points.rows; ++r) {
    labels.push_back(squared_norm(points.row(r)) < random.uniform(0.4, 0.6) ? 1 : 0);
  }
  return labels;
}

}  // namespace imk
