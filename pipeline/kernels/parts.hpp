#pragma once

#include "pipeline/kernels/gram.hpp"

namespace imk {

// Splits the kernel's value for two encodings among the vectors of the first. Both kernels are sums of local kernels:
// the IM kernel has one for each center, and the Matching kernel one for each descriptor of either image, which belongs
// to the first image's end of that match.
class KernelParts {
 public:
  KernelParts(const Kernel& kernel, double sigma, std::size_t dimension, Encoding encoding);

  [[nodiscard]] std::size_t size() const { return parts_.size(); }
  // Valid until the next call.
  std::span<const double> against(Encoding other);
  // For encodings of one vector, x and y. Their value is what it would be if x.y were 0, plus this times x.y.
  double slope_against(Encoding other);

 private:
  // Of two vectors with this dot product, and these last values.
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
