#pragma once

#include "pipeline/gram/replicated_encodings.hpp"
#include "pipeline/model/svm_set.hpp"
#include "pipeline/svm/linear/landmark_factor.hpp"

namespace imk {

// The landmarks of the Nystrom approximation.
struct Landmarks {
  Indices whole;   // used with every feature type
  Indices pooled;  // extra landmarks for the types with one center, which are cheap
};

// The terms that have one center.
KernelTerms pooled_terms(const Encoder& encoder, KernelTerms terms);

// Maps an image to features whose dot products approximate the kernel: a constant for the bias, the Nystrom features,
// and the selected descriptors. The last are the IM kernel's linear part, which a few landmarks cannot span. Creating
// and destroying a map are collective. Each node holds the landmarks once.
class FeatureMap {
 public:
  FeatureMap(const Workspace& workspace, const Encoder& encoder, KernelTerms terms, const Landmarks& landmarks);

  // A multiple of kSegment.
  [[nodiscard]] std::size_t columns() const { return columns_; }
  // Images x columns. Thread-safe.
  [[nodiscard]] Matrix features(const Encoded& encodings, Range images) const;
  // Converts linear SVMs on the features, one per row of `weights`, to kernel form. Leaves `classes` and `support`
  // empty.
  [[nodiscard]] SvmSet svms(const Matrix& weights) const;

 private:
  // One term's selected descriptors x become the features scale * (x - mean), from `first_column` on.
  struct Linear {
    std::size_t first_column = 0;
    std::vector<float> mean;  // laid out like an encoding
    float scale = 0;
  };

  [[nodiscard]] Linear linear_part(const KernelTerm& term, std::size_t first_column) const;
  // Kernel values, the first `count` landmarks x `images`. `encodings` must cover the feature types of `terms`.
  [[nodiscard]] std::vector<float> kernel_values(std::size_t count, const KernelTerms& terms, const Encoded& encodings,
                                                 Range images) const;
  void write_gram(Range columns, Strided<float> out) const;

  const Encoder& encoder_;
  KernelTerms terms_, pooled_terms_;
  ReplicatedEncodings whole_, pooled_;
  std::size_t whole_count_, count_;
  Range typical_;                   // the landmarks whose mean is the origin of the features
  mpi::SharedArray<float> memory_;  // each landmark's mean kernel value, and then the Cholesky factor
  LandmarkFactor factor_;
  std::vector<Linear> linear_;
  std::size_t columns_ = 0;
};

}  // namespace imk
