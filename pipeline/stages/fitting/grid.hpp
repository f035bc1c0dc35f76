#pragma once

#include "pipeline/stages/fitting/gathered_gram.hpp"

namespace imk {

// The settings that tuning tries: each weighting of the feature types, at each sigma, at each cost. Where weights are
// learned, there is one weighting, whose values here only stand in for those that are learned at each sigma.
struct Grid {
  Grid(const Options& options, std::size_t features);

  [[nodiscard]] std::size_t size() const { return weightings.size() * sigmas.size() * costs.size(); }
  [[nodiscard]] std::size_t at(std::size_t weighting, std::size_t sigma, std::size_t cost) const {
    return (weighting * sigmas.size() + sigma) * costs.size() + cost;
  }
  // A layer for each feature type and sigma. `distances` are what each type's sigmas are multiples of.
  [[nodiscard]] KernelTerms layers(const std::vector<double>& distances) const;
  [[nodiscard]] std::size_t layer(std::size_t feature, std::size_t sigma) const {
    return feature * sigmas.size() + sigma;
  }
  [[nodiscard]] LayerMix mix(const std::vector<double>& weights, std::size_t sigma) const;

  bool learns_weights;
  std::vector<std::vector<double>> weightings;
  std::vector<double> sigmas, costs;
};

}  // namespace imk
