#include "pipeline/results/tuning.hpp"

namespace imk {

KernelTerms Tuning::terms(std::size_t set) const {
  KernelTerms terms;
  for (std::size_t f = 0; f < weights.size(); ++f) {
    if (weights[f] > 0) terms.push_back({f, {sigma * distances[set][f]}, weights[f]});
  }
  return terms;
}

}  // namespace imk
