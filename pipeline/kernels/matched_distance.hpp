#pragma once

#include "pipeline/arrays/exact_sum.hpp"
#include "pipeline/kernels/gram.hpp"

namespace imk {

// Measures the unit of a relative sigma: the root mean squared distance between matched descriptors. The mean is over
// all pairs of images (IM), or over the nearest neighbors in a sample of pairs (Matching). Every rank of the team must
// add all encodings.
class MatchedDistance {
 public:
  MatchedDistance(KernelKind kind, std::size_t dimension, Team team);

  // IM encodings may come in several calls; Matching encodings come in one.
  void add(std::span<const Encoding> encodings);
  // Collective. Returns 1 if all encodings coincide.
  [[nodiscard]] double value() const;

 private:
  // Sums for the selected descriptors of a few centers, as offsets from `origin`, their values in the first encoding.
  struct Moments {
    std::size_t first = 0;  // the offset of these centers in an encoding
    std::vector<float> origin;
    std::vector<double> sums, squares;
  };

  [[nodiscard]] std::vector<double> between_selections() const;
  [[nodiscard]] std::vector<double> between_neighbors() const;

  KernelKind kind_;
  std::size_t dimension_;
  Team team_;
  std::size_t count_ = 0;
  std::vector<Moments> moments_;  // for this rank's chunks of centers
  Encodings sets_;
};

}  // namespace imk
