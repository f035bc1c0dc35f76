#include "pipeline/training/tuning/grid.hpp"

namespace imk {

KernelTerms Grid::layers(const std::vector<double>& distances) const {
  KernelTerms terms;
  for (std::size_t f = 0; f < distances.size(); ++f) {
    KernelTerm& term = terms.emplace_back(KernelTerm{f, sigmas, 1, layer(f, 0)});
    for (double& sigma : term.sigmas) sigma *= distances[f];
  }
  return terms;
}

LayerMix Grid::mix(const std::vector<double>& weights, std::size_t sigma, const Indices& terms) const {
  LayerMix mix;
  for (std::size_t f = 0; f < weights.size(); ++f) {
    if (weights[f] > 0) mix.emplace_back(layer(terms[f], sigma), weights[f]);
  }
  return mix;
}

}  // namespace imk
