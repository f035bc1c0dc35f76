#pragma once

#include "pipeline/gram/tiled_gram.hpp"

namespace imk {

// Indices into Grid::sigmas and Grid::costs.
struct GridPoint {
  std::size_t sigma = 0, cost = 0;
};

// The points that tuning tries: each sigma at each cost.
struct Grid {
  explicit Grid(const Options& options) : sigmas(options.sigmas), costs(options.costs) {}

  [[nodiscard]] std::size_t size() const { return sigmas.size() * costs.size(); }
  [[nodiscard]] std::size_t at(std::size_t sigma, std::size_t cost) const { return sigma * costs.size() + cost; }
  // A layer (one Gram matrix) for each feature type and sigma. Type f's sigmas are multiplied by `distances[f]`.
  [[nodiscard]] KernelTerms layers(const std::vector<double>& distances) const;
  [[nodiscard]] std::size_t layer(std::size_t feature, std::size_t sigma) const {
    return feature * sigmas.size() + sigma;
  }
  // The weighted sum of the layers at one sigma.
  [[nodiscard]] LayerMix mix(const std::vector<double>& weights, std::size_t sigma) const {
    return mix(weights, sigma, first_indices(weights.size()));
  }
  // The same sum if feature type f is at position `terms[f]` among the layers' terms.
  [[nodiscard]] LayerMix mix(const std::vector<double>& weights, std::size_t sigma, const Indices& terms) const;

  std::vector<double> sigmas, costs;
};

}  // namespace imk
