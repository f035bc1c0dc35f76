#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

#include "pipeline/arrays/targets.hpp"

namespace imk {

// A square Gram matrix in libsvm's layout, in memory that the caller owns. The problems of all classes share it.
//
// libsvm takes a row as nodes of an index and a value, but with a precomputed kernel its training reads only the
// values. So rows are interleaved in pairs, with one row's values in place of the other's indices, and an entry takes 8
// bytes instead of 16.
class PrecomputedGram {
 public:
  // Odd, so that the rows' first cells, which libsvm reads for every entry, fall into different cache sets.
  static constexpr std::size_t stride_for(std::size_t size) { return (size + 1) | 1U; }
  static constexpr std::size_t cells_for(std::size_t size) { return 1 + round_up(size, 2) * stride_for(size); }

  PrecomputedGram(std::span<double> cells, std::size_t size);

  // Stores a block of the lower triangle whose corner is (top, left), and its mirror image.
  void set_block(std::size_t top, std::size_t left, std::size_t rows, std::size_t columns, const float* values) const;
  [[nodiscard]] double at(std::size_t r, std::size_t c) const { return row(r)[2 * c + 2]; }
  // The row's number from 1, and then its entries, in every second cell.
  [[nodiscard]] double* row(std::size_t r) const { return cells_.data() + 1 + r / 2 * 2 * stride_for(size_) + r % 2; }

 private:
  std::span<double> cells_;
  std::size_t size_;
};

// The decision value of a class that had no training image.
constexpr double kAbsentClass = -1e9;

// A hard margin is a soft one whose cost no coefficient reaches. These costs are tried, divided by the mean diagonal.
inline constexpr std::array kHardMarginCosts{1e2, 1e4, 1e6};

// Checkpoints store these numbers.
enum class Outcome : std::uint8_t {
  kInseparable = 0,  // a hard margin was asked for, and there is none
  kConverged = 1,
  kCapped = 2,  // libsvm stopped at its limit of iterations, short of the optimum
};

// decision(x) = bias + sum of coefficients[i] * K(support[i], x)
struct Svm {
  Indices support;  // rows of the Gram matrix
  std::vector<double> coefficients;
  double bias = 0;
  Outcome outcome = Outcome::kConverged;

  [[nodiscard]] bool separable() const { return outcome != Outcome::kInseparable; }
  static auto fields(auto& self) { return std::tie(self.support, self.coefficients, self.bias, self.outcome); }
};

// The C-SVC of class `label` against the rest, by libsvm. An infinite cost asks for a hard margin. `rare_cost` is
// explained in SideCosts. Only the first labels.size() rows of the matrix are trained on.
Svm train_one_against_rest(const PrecomputedGram& gram, const Targets& labels, std::size_t label, double cost,
                           double rare_cost);

// For all threads. Throwing from `call` ends a solve but leaks libsvm's memory, so do that only to end the job.
void call_between_libsvm_iterations(void (*call)());

// Memory that libsvm takes for a problem of this size, beside the Gram matrix.
double svm_cache_bytes(std::size_t members);
int libsvm_release();

}  // namespace imk
