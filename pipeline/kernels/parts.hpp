#pragma once

#include "pipeline/kernels/gram.hpp"

namespace imk {

// Splits the kernel value K(X, Y) among the vectors of the encoding X, for evidence. Both kernels are sums of local
// kernels. The IM kernel has a term for each center. The Matching kernel has a term for each descriptor of either
// image, which is credited to the matched descriptor in X.
class KernelParts {
 public:
  KernelParts(const Kernel& kernel, double sigma, std::size_t dimension, Encoding encoding);

  [[nodiscard]] std::size_t size() const { return parts_.size(); }
  // The part of K(X, other) for each vector of X. The span is valid until the next call.
  std::span<const double> against(Encoding other);
  // For encodings of a single vector, x and y: K(x, y) = (its value at x.y = 0) + slope * x.y.
  double slope_against(Encoding other);

 private:
  // The local kernel of vectors x and y, from dot = x.y and half_norms = -(|x|^2 + |y|^2) / 2.
  [[nodiscard]] double local(float dot, float half_norms) const;
  [[nodiscard]] float closeness(float dot, float half_norms) const;
  void split_intermediate(Encoding other);
  void split_matching(Encoding other);

  Kernel kernel_;
  double sigma_;
  std::size_t width_;  // of a vector with its norm
  std::vector<float> encoding_;
  Matrix transposed_, dots_;  // for the Matching kernel
  std::vector<double> parts_;
};

}  // namespace imk
