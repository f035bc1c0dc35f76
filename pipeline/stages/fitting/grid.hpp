#pragma once

#include "pipeline/stages/fitting/gathered_gram.hpp"

namespace imk {

// The settings that tuning tries: each weighting of the feature types, at each sigma, at each cost.
struct Grid {
  Grid(const Options& options, std::size_t features);

  [[nodiscard]] std::size_t size() const { return weightings.size() * sigmas.size() * costs.size(); }
  [[nodiscard]] std::size_t at(std::size_t weighting, std::size_t sigma, std::size_t cost) const {
    return (weighting * sigmas.size() + sigma) * costs.size() + cost;
  }
  // A layer for each feature type and sigma. `distances` are what each type's sigmas are multiples of.
  [[nodiscard]] KernelTerms layers(const std::vector<double>& distances) const;
  [[nodiscard]] LayerMix mix(std::size_t weighting, std::size_t sigma) const;

  std::vector<std::vector<double>> weightings;
  std::vector<double> sigmas, costs;
};

}  // namespace imk
