#include "pipeline/svm/calibration/calibration.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "pipeline/svm/logistic/logistic.hpp"

namespace imk {
namespace {

double logit(const Calibration& calibration, std::span<const float> decisions, std::size_t c) {
  return calibration.slopes.empty() ? decisions[c] : calibration.slopes[c] * decisions[c] + calibration.offsets[c];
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

std::vector<int> Calibration::chosen(std::span<const float> decisions) const {
  std::vector<int> labels;
  for (std::size_t c = 0; c < thresholds.size(); ++c) {
    if (logistic(logit(*this, decisions, c)) > thresholds[c]) labels.push_back(static_cast<int>(c));
  }
  if (labels.empty() && (exclusive() || never_empty)) labels.push_back(static_cast<int>(winner(decisions)));
  return labels;
}

std::vector<double> Calibration::probabilities(std::span<const float> decisions) const {
  std::vector<double> shares(decisions.size());
  if (!exclusive()) {
    for (std::size_t c = 0; c < shares.size(); ++c) shares[c] = logistic(logit(*this, decisions, c));
    return shares;
  }
  const double top = logit(*this, decisions, winner(decisions));
  double total = 0;
  for (std::size_t c = 0; c < shares.size(); ++c) {
    shares[c] = std::exp(logit(*this, decisions, c) - top);
    total += shares[c];
  }
  for (double& share : shares) share /= total;
  return shares;
}

double Calibration::probability_of(Labels labels, std::span<const float> decisions) const {
  const std::vector<double> present = probabilities(decisions);
  if (exclusive()) return present[labels[0]];
  double least = 1;
  for (std::size_t c = 0; c < present.size(); ++c) {
    const bool listed = std::binary_search(labels.begin(), labels.end(), static_cast<int>(c));
    least = std::min(least, listed ? present[c] : 1 - present[c]);
  }
  return least;
}

Calibration Calibration::carried_over(const std::vector<std::optional<std::size_t>>& earlier) const {
  const auto carry = [&](const std::vector<double>& values) {
    std::vector<double> carried;
    if (values.empty()) return carried;
    const double mean = std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
    for (const auto& number : earlier) carried.push_back(number ? values[*number] : mean);
    return carried;
  };
  return {carry(slopes), carry(offsets), carry(thresholds), never_empty};
}

}  // namespace imk
