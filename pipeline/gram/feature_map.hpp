#pragma once

#include "pipeline/gram/replicated_encodings.hpp"
#include "pipeline/model/svm_set.hpp"
#include "pipeline/svm/linear/landmark_factor.hpp"

namespace imk {

// Images whose kernel values stand in for those of all.
struct Landmarks {
  Indices whole;   // for every feature type
  Indices pooled;  // further ones, for the types that have one center, and so cost little
};

// The terms that have one center.
KernelTerms pooled_terms(const Encoder& encoder, KernelTerms terms);

// Gives an image features whose dot products come close to the kernel: a constant for the bias, Nystrom's features of
// its kernel values with the landmarks, and its selections. A few landmarks cannot span those, and they are the IM
// kernel's linear part. Making one is collective, and so is its end. Each node holds the landmarks once.
class FeatureMap {
 public:
  FeatureMap(const Workspace& workspace, const Encoder& encoder, KernelTerms terms, const Landmarks& landmarks);

  // A multiple of kSegment.
  [[nodiscard]] std::size_t columns() const { return columns_; }
  // Images x columns. For any thread.
  [[nodiscard]] Matrix features(const Encoded& encodings, Range images) const;
  // The same sums as the rows of `weights` give on the features, without the classes and the support.
  [[nodiscard]] SvmSet svms(const Matrix& weights) const;

 private:
  // One term's selections, as features.
  struct Linear {
    std::size_t first_column = 0;
    std::vector<float> mean;  // an encoding
    float scale = 0;
  };

  [[nodiscard]] Linear linear_part(const KernelTerm& term, std::size_t first_column) const;
  // The first `count` landmarks x `images`, whose encodings are known for `terms`.
  [[nodiscard]] std::vector<float> kernel_values(std::size_t count, const KernelTerms& terms, const Encoded& encodings,
                                                 Range images) const;
  void write_gram(Range columns, Strided<float> out) const;

  const Encoder& encoder_;
  KernelTerms terms_, pooled_terms_;
  ReplicatedEncodings whole_, pooled_;
  std::size_t whole_count_, count_;
  Range typical_;                   // the landmarks whose mean is the origin of the features
  mpi::SharedArray<float> memory_;  // the mean kernel value with each landmark, and then the factor
  LandmarkFactor factor_;
  std::vector<Linear> linear_;
  std::size_t columns_ = 0;
};

}  // namespace imk
