#pragma once

#include "pipeline/model/encoder.hpp"
#include "pipeline/svm/calibration/calibration.hpp"

namespace imk {

// What cross-validation on the inner folds chose.
struct Tuning {
  std::vector<double> weights;  // of each feature type's kernel
  double sigma = 0, cost = 0;
  // The typical distance of matched descriptors, by center set and feature type. `sigma` is a multiple of it.
  std::vector<std::vector<double>> distances;
  std::vector<double> scores;       // for each sigma at each cost
  std::vector<double> likelihoods;  // likewise, under --tune-by loss
  Calibration calibration;          // the rule from decision values to labels; a Confidence has the probabilities
  std::size_t images = 0;           // in the tuning sample

  // The kernel of one center set: a term for each feature type that has weight.
  [[nodiscard]] KernelTerms terms(std::size_t set) const;
};

}  // namespace imk
