// Estimates of what a short timing run cannot measure. The constants are fitted to runs on real and synthetic corpora.
#include "pipeline/costs/effort.hpp"

#include <algorithm>
#include <cmath>

namespace imk {

double likely_class_support(double train, double classes) {
  constexpr double kFirstImages = 250, kShareOfAll = 1.2, kFallWithClasses = 0.85;
  return std::min(train, kFirstImages + kShareOfAll * train / std::pow(classes, kFallWithClasses));
}

double likely_joint_support(double train, double classes) {
  constexpr double kFirstImages = 3000, kFirstOfClass = 100, kShareOfAll = 0.45;
  return std::min(train, std::max(kFirstImages, kFirstOfClass * classes) + kShareOfAll * train);
}

// For each support vector, libsvm copies a whole row of the Gram matrix, and passes over the rows several times.
double libsvm_seconds(double train, double classes, const Speeds& speeds) {
  constexpr double kEntryPrice = 700;  // in multiply-adds of a large product
  return kEntryPrice * speeds.multiply * classes * likely_class_support(train, classes) * train;
}

}  // namespace imk
