#include "pipeline/svm/calibration.hpp"

#include <algorithm>
#include <cmath>

#include "pipeline/svm/lbfgs.hpp"
#include "pipeline/svm/precomputed.hpp"

namespace imk {
namespace {

constexpr int kMaxEvaluations = 200;
constexpr double kLeastSlope = 1e-3;
// Gaussian priors, in images' worth of evidence. The first keeps the slope finite when every image is right.
constexpr double kSharedPrior = 0.02, kClassSlopePrior = 0.1, kOffsetPrior = 0.1;

double logit(const Calibration& calibration, std::span<const float> decisions, std::size_t c) {
  return calibration.slopes.empty() ? decisions[c] : calibration.slopes[c] * decisions[c] + calibration.offsets[c];
}

// The parameters are the shared slope, then for a balanced fit each class's addition to it, then each class's offset.
Calibration from_parameters(const std::vector<double>& parameters, std::size_t classes) {
  Calibration calibration{std::vector(classes, parameters[0]), std::vector(classes, 0.0)};
  for (std::size_t c = 0; parameters.size() > 1 && c < classes; ++c) {
    calibration.slopes[c] += parameters[1 + c];
    calibration.offsets[c] = parameters[1 + classes + c];
  }
  for (double& slope : calibration.slopes) slope = std::max(slope, kLeastSlope);
  return calibration;
}

}  // namespace

Indices Calibration::ranking(std::span<const float> decisions, std::size_t count) const {
  Indices order = first_indices(decisions.size());
  std::stable_sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
    return logit(*this, decisions, a) > logit(*this, decisions, b);
  });
  order.resize(std::min(count, order.size()));
  return order;
}

std::size_t Calibration::winner(std::span<const float> decisions) const {
  std::size_t best = 0;
  for (std::size_t c = 1; c < decisions.size(); ++c) {
    if (logit(*this, decisions, c) > logit(*this, decisions, best)) best = c;
  }
  return best;
}

std::vector<double> Calibration::probabilities(std::span<const float> decisions) const {
  const double top = logit(*this, decisions, winner(decisions));
  std::vector<double> shares(decisions.size());
  double total = 0;
  for (std::size_t c = 0; c < shares.size(); ++c) total += shares[c] = std::exp(logit(*this, decisions, c) - top);
  for (double& share : shares) share /= total;
  return shares;
}

Calibration fit_calibration(const Matrix& decisions, const std::vector<int>& labels, bool balanced) {
  const std::size_t classes = decisions.columns;
  std::vector<double> sizes(classes), start(balanced ? 1 + 2 * classes : 1);
  for (const int label : labels) ++sizes[static_cast<std::size_t>(label)];
  const double even_size = static_cast<double>(labels.size()) / static_cast<double>(classes);
  start[0] = 3;
  Lbfgs search(start, 1e-6);
  for (int evaluation = 0; evaluation < kMaxEvaluations && !search.done(); ++evaluation) {
    const std::vector<double>& parameters = search.point();
    const Calibration calibration = from_parameters(parameters, classes);
    double loss = 0;
    std::vector<double> gradient(parameters.size());
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      const double prior = i == 0 ? kSharedPrior : (i <= classes ? kClassSlopePrior : kOffsetPrior);
      loss += prior * parameters[i] * parameters[i] / 2;
      gradient[i] = prior * parameters[i];
    }
    for (std::size_t r = 0; r < labels.size(); ++r) {
      const auto label = static_cast<std::size_t>(labels[r]);
      if (decisions.at(r)[label] <= kAbsentClass) continue;
      const double weight = balanced ? even_size / sizes[label] : 1;
      const auto shares = calibration.probabilities(decisions.row(r));
      loss -= weight * std::log(std::max(shares[label], 1e-300));
      for (std::size_t c = 0; c < classes; ++c) {
        const double error = weight * (shares[c] - (c == label ? 1 : 0));
        gradient[0] += error * decisions.at(r)[c];
        if (!balanced) continue;
        gradient[1 + c] += error * decisions.at(r)[c];
        gradient[1 + classes + c] += error;
      }
    }
    search.step(loss, gradient);
  }
  return from_parameters(search.best(), classes);
}

}  // namespace imk
