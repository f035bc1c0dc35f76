#pragma once

#include "pipeline/arrays/exact_sum.hpp"
#include "pipeline/kernels/gram.hpp"

namespace imk {

// What a relative sigma is a multiple of: the root mean squared distance between matched descriptors. For IM, over all
// pairs of encodings; for Matching, over the nearest neighbors in a sample of pairs. Every rank of the team sees all
// encodings.
class MatchedDistance {
 public:
  MatchedDistance(KernelKind kind, std::size_t dimension, Team team);

  // IM encodings may come in several calls; Matching encodings come in one.
  void add(std::span<const Encoding> encodings);
  // Collective. 1 if all encodings coincide.
  [[nodiscard]] double value() const;

 private:
  // Of a few centers' selections, as offsets from the first encoding's.
  struct Moments {
    std::size_t first = 0;
    std::vector<float> origin;
    std::vector<double> sums, squares;
  };

  [[nodiscard]] std::size_t own_chunks(std::size_t chunks) const;
  [[nodiscard]] std::vector<double> between_selections() const;
  [[nodiscard]] std::vector<double> between_neighbors() const;

  KernelKind kind_;
  std::size_t dimension_;
  Team team_;
  std::size_t count_ = 0;
  std::vector<Moments> moments_;  // this rank's share
  Encodings sets_;
};

}  // namespace imk
