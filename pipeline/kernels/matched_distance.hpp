#pragma once

#include "pipeline/arrays/exact_sum.hpp"
#include "pipeline/kernels/gram.hpp"

namespace imk {

// What a relative sigma is a multiple of: the root mean squared distance between matched descriptors. For IM, over all
// pairs of items; for Matching, over the nearest neighbors in a sample of pairs. Every rank of the team sees all items.
class MatchedDistance {
 public:
  MatchedDistance(KernelKind kind, std::size_t dimension, Team team);

  // IM items may come in several calls; Matching items come in one.
  void add(std::span<const Item> items);
  // Collective. 1 if all items coincide.
  [[nodiscard]] double value() const;

 private:
  // Of a few centers' selections, as offsets from the first item's.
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
  Items sets_;
};

}  // namespace imk
