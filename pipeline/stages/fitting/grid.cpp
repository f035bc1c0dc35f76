#include "pipeline/stages/fitting/grid.hpp"

namespace imk {
namespace {

constexpr double kFavor = 3;  // of one feature type over each other, in the weightings after the even one

}  // namespace

Grid::Grid(const Options& options, std::size_t features)
    : learns_weights(options.learned_weights && features > 1), sigmas(options.sigmas), costs(options.costs) {
  const auto count = static_cast<double>(features);
  weightings.emplace_back(features, 1 / count);
  for (std::size_t f = 0; features > 1 && !learns_weights && f < features; ++f) {
    weightings.emplace_back(features, 1 / (count - 1 + kFavor))[f] *= kFavor;
  }
}

KernelTerms Grid::layers(const std::vector<double>& distances) const {
  KernelTerms terms;
  for (std::size_t f = 0; f < distances.size(); ++f) {
    for (double& sigma : terms.emplace_back(KernelTerm{f, sigmas, 1, layer(f, 0)}).sigmas) sigma *= distances[f];
  }
  return terms;
}

LayerMix Grid::mix(const std::vector<double>& weights, std::size_t sigma) const {
  LayerMix mix;
  for (std::size_t f = 0; f < weights.size(); ++f) {
    if (weights[f] > 0) mix.emplace_back(layer(f, sigma), weights[f]);
  }
  return mix;
}

}  // namespace imk
