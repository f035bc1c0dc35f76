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
  std::vector<double> scores;       // the held-out score of each sigma at each cost
  std::vector<double> likelihoods;  // with --tune-by loss: exp(-mean cross-entropy), ordered like `scores`
  Calibration calibration;          // decides the labels; Confidence::calibration gives the probabilities
  std::size_t images = 0;           // the size of the tuning sample

  // The kernel of one center set: a term for each feature type that has weight.
  [[nodiscard]] KernelTerms terms(std::size_t set) const;
};

}  // namespace imk
