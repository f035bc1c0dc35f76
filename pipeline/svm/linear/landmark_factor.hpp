#pragma once

#include <functional>

#include "pipeline/arrays/multiply.hpp"

namespace imk {

// Processes that share memory, and work on it together.
struct NodeProcesses {
  std::size_t member = 0, size = 1;
  // A barrier, which also makes the writes of the other processes visible.
  std::function<void()> meet = [] {};
};

// The Cholesky factor U of the landmarks' Gram matrix G = U'U. An image whose kernel values with the landmarks are k
// has the features U'^-1 k, whose dot products are Nystrom's approximation of the kernel. A landmark that adds nothing
// to those before it gets the feature 0.
//
// U is stored in panels of kPanel columns, each down to the diagonal. A diagonal block holds the inverse of U's block.
class LandmarkFactor {
 public:
  static constexpr std::size_t kPanel = 96;
  static std::size_t floats_for(std::size_t landmarks) { return start_of(divide_up(landmarks, kPanel)); }

  LandmarkFactor(std::span<float> memory, std::size_t landmarks)
      : memory_(memory), landmarks_(landmarks), panels_(divide_up(landmarks, kPanel)) {}

  // Collective over `crew`. `gram` must add the block G[0 to columns.last, columns] to `out`, which holds zeros.
  using Gram = std::function<void(Range columns, Strided<float> out)>;
  void compute(const Gram& gram, const NodeProcesses& crew);

  // The number of landmarks, padded to whole panels. The matrices below have this many rows.
  [[nodiscard]] std::size_t size() const { return panels_ * kPanel; }
  // Whether no landmark has the feature 0, as with a positive definite Gram matrix.
  [[nodiscard]] bool has_full_rank() const;
  // Replaces each column of kernel values by its features.
  void to_features(Matrix& values) const;
  // Replaces each column of feature weights by the coefficients of the kernel values that give the same outputs.
  void to_coefficients(Matrix& weights) const;

 private:
  static std::size_t start_of(std::size_t panel) { return kPanel * kPanel * panel * (panel + 1) / 2; }
  [[nodiscard]] float* block(std::size_t row, std::size_t panel) const {
    return memory_.data() + start_of(panel) + row * kPanel * kPanel;
  }
  [[nodiscard]] Matrix unexplained(std::size_t panel, const float* values, std::size_t columns) const;
  void substitute(std::size_t panel, float* values, std::size_t columns) const;
  void invert_diagonal(std::size_t panel);

  std::span<float> memory_;
  std::size_t landmarks_, panels_;
};

}  // namespace imk
