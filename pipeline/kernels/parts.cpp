#include "pipeline/kernels/parts.hpp"

#include <cmath>
#include <numeric>

#include "pipeline/arrays/multiply.hpp"

namespace imk {

KernelParts::KernelParts(const Kernel& kernel, double sigma, std::size_t dimension, Encoding encoding)
    : kernel_(kernel),
      sigma_(sigma),
      width_(dimension + 1),
      encoding_(encoding.begin(), encoding.end()),
      parts_(encoding.size() / width_) {
  if (kernel.kind == KernelKind::kIntermediate) return;
  transposed_ = Matrix(dimension, size());
  for (std::size_t v = 0; v < size(); ++v) {
    for (std::size_t k = 0; k < dimension; ++k) transposed_.at(k)[v] = encoding[v * width_ + k];
  }
}

double KernelParts::local(float dot, float half_norms) const {
  if (kernel_.local == LocalKernel::kGaussian)
    return std::exp((dot + half_norms) / static_cast<float>(sigma_ * sigma_));
  return kernel_.local == LocalKernel::kLinear ? dot : std::pow(dot, kernel_.degree);
}

// A score that rises with the local kernel, and is cheaper to compute.
float KernelParts::closeness(float dot, float half_norms) const {
  if (kernel_.local == LocalKernel::kGaussian) return dot + half_norms;
  return kernel_.local == LocalKernel::kPolynomial && kernel_.degree % 2 == 0 ? std::abs(dot) : dot;
}

std::span<const double> KernelParts::against(Encoding other) {
  if (kernel_.kind == KernelKind::kIntermediate) {
    split_intermediate(other);
  } else {
    split_matching(other);
  }
  return parts_;
}

// A Gaussian equals its value at x.y = 0, times exp(x.y / sigma^2).
double KernelParts::slope_against(Encoding other) {
  const double value = against(other)[0];
  const double dot = dot_product(other.first(width_ - 1), encoding_);
  if (value == 0 || dot == 0) return 0;
  if (kernel_.local != LocalKernel::kGaussian) return value / dot;
  return -value * std::expm1(-dot / (sigma_ * sigma_)) / dot;
}

void KernelParts::split_intermediate(Encoding other) {
  const double scale = kernel_.raw ? 1 : 1 / static_cast<double>(size());
  const std::size_t norm = width_ - 1;
  for (std::size_t v = 0; v < size(); ++v) {
    const float *x = encoding_.data() + v * width_, *y = other.data() + v * width_;
    parts_[v] = scale * local(std::transform_reduce(x, x + norm, y, 0.0F), x[norm] + y[norm]);
  }
}

void KernelParts::split_matching(Encoding other) {
  const std::size_t others = other.size() / width_, norm = width_ - 1;
  dots_.reshape(others, size());
  multiply({.rows = others,
            .depth = norm,
            .columns = size(),
            .left = as_stored(other.data(), width_),
            .right = {transposed_.at(0), size()},
            .out = {dots_.at(0), size()}});
  const auto half_norms = [&](std::size_t v, std::size_t o) {
    return encoding_[v * width_ + norm] + other[o * width_ + norm];
  };
  const auto add_match = [&](std::size_t v, std::size_t o, std::size_t matches) {
    parts_[v] += local(dots_.at(o)[v], half_norms(v, o)) / (kernel_.raw ? 1 : 2 * static_cast<double>(matches));
  };

  std::fill(parts_.begin(), parts_.end(), 0.0);
  Indices partners(size());
  std::vector<float> best(size(), -INFINITY);
  for (std::size_t o = 0; o < others; ++o) {
    std::size_t partner = 0;
    float highest = -INFINITY;
    for (std::size_t v = 0; v < size(); ++v) {
      const float score = closeness(dots_.at(o)[v], half_norms(v, o));
      if (score > highest) std::tie(highest, partner) = std::pair(score, v);
      if (score > best[v]) std::tie(best[v], partners[v]) = std::pair(score, o);
    }
    add_match(partner, o, others);
  }
  for (std::size_t v = 0; v < size(); ++v) add_match(v, partners[v], size());
}

}  // namespace imk
