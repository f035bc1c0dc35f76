#pragma once

#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

#include "pipeline/arrays/matrix.hpp"

namespace imk {

// libsvm's svm_node.
struct GramCell {
  int index;
  double value;
};

// A square Gram matrix in libsvm's layout, in memory that the caller owns. Problems over any subset of its images
// share its rows by pointer.
class PrecomputedGram {
 public:
  // An odd stride, so that the heads of the rows, which libsvm reads for every entry, spread over the cache.
  static constexpr std::size_t stride_for(std::size_t size) { return (size + 1) | 1U; }
  static constexpr std::size_t cells_for(std::size_t size) { return size * stride_for(size); }

  PrecomputedGram(std::span<GramCell> cells, std::size_t size) : cells_(cells), size_(size) {}

  // Stores a block of the lower triangle whose corner is (top, left), and its mirror image.
  void set_block(std::size_t top, std::size_t left, std::size_t rows, std::size_t columns, const float* values) const;
  [[nodiscard]] double at(std::size_t r, std::size_t c) const { return row(r)[c + 1].value; }
  [[nodiscard]] GramCell* row(std::size_t r) const { return cells_.data() + r * stride_for(size_); }

 private:
  std::span<GramCell> cells_;
  std::size_t size_;
};

// The decision value of a class that had no training image.
constexpr double kAbsentClass = -1e9;

// decision(x) = bias + sum of coefficients[i] * K(support[i], x)
struct Svm {
  Indices support;  // rows of the Gram matrix
  std::vector<double> coefficients;
  double bias = 0;
  bool separable = true;  // false if a hard margin was asked for and there is none

  [[nodiscard]] double decision(const PrecomputedGram& gram, std::size_t row) const;
  static auto fields(auto& self) { return std::tie(self.support, self.coefficients, self.bias, self.separable); }
};

// The C-SVC of class `label` against the rest, on the rows `members`, for each of the ascending `costs`. An infinite
// cost asks for a hard margin. `labels` has an entry for every row of the matrix.
std::vector<Svm> train_one_against_rest(const PrecomputedGram& gram, const Indices& members,
                                        const std::vector<int>& labels, int label, std::span<const double> costs);

// Memory that libsvm takes for a problem of this size, beside the Gram matrix.
double svm_cache_bytes(std::size_t members);
int libsvm_release();

}  // namespace imk
