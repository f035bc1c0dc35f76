#pragma once

#include "pipeline/gram/tiled_gram.hpp"

namespace imk {

// The places of a sigma and a cost in their lists.
struct GridPoint {
  std::size_t sigma = 0, cost = 0;
};

// The points that tuning tries: each sigma at each cost.
struct Grid {
  explicit Grid(const Options& options) : sigmas(options.sigmas), costs(options.costs) {}

  [[nodiscard]] std::size_t size() const { return sigmas.size() * costs.size(); }
  [[nodiscard]] std::size_t at(std::size_t sigma, std::size_t cost) const { return sigma * costs.size() + cost; }
  // A layer for each feature type and sigma. `distances` are what each type's sigmas are multiples of.
  [[nodiscard]] KernelTerms layers(const std::vector<double>& distances) const;
  [[nodiscard]] std::size_t layer(std::size_t feature, std::size_t sigma) const {
    return feature * sigmas.size() + sigma;
  }
  [[nodiscard]] LayerMix mix(const std::vector<double>& weights, std::size_t sigma) const {
    return mix(weights, sigma, first_indices(weights.size()));
  }
  // Where `terms` has the number of each feature type's term.
  [[nodiscard]] LayerMix mix(const std::vector<double>& weights, std::size_t sigma, const Indices& terms) const;

  std::vector<double> sigmas, costs;
};

}  // namespace imk
