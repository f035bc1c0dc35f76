#include "pipeline/evaluation/metrics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "pipeline/evaluation/ranking.hpp"

namespace imk {
namespace {

double ratio(std::size_t part, std::size_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace

void Confusion::add(std::size_t label, std::size_t predicted, std::size_t times) {
  counts_[label][predicted] += times;
  supports_[label] += times;
  predictions_[predicted] += times;
  images_ += times;
  right_ += label == predicted ? times : 0;
}

void Confusion::add(Labels labels, Labels predicted, std::size_t times) {
  const std::vector<int> missed = labels_beyond(labels, predicted), spurious = labels_beyond(predicted, labels);
  for (const int label : labels) supports_[label] += times;
  for (const int label : predicted) predictions_[label] += times;
  for (const int found : labels_beyond(labels, missed)) counts_[found][found] += times;
  for (const int label : missed) {
    for (const int other : spurious) counts_[label][other] += times;
  }
  images_ += times;
  right_ += missed.empty() && spurious.empty() ? times : 0;
}

std::size_t Confusion::count(std::size_t label, std::size_t predicted) const {
  const auto found = counts_[label].find(predicted);
  return found == counts_[label].end() ? 0 : found->second;
}

Indices Confusion::row(std::size_t label) const {
  Indices counts(classes());
  for (const auto& [predicted, times] : counts_[label]) counts[predicted] = times;
  return counts;
}

double Confusion::precision(std::size_t label) const { return ratio(count(label, label), predictions_[label]); }

double Confusion::recall(std::size_t label) const { return ratio(count(label, label), support(label)); }

double Confusion::accuracy() const { return ratio(right_, images_); }

template <class Rate>
double Confusion::mean_over_classes(const Rate& rate) const {
  std::vector<double> rates;
  for (std::size_t label = 0; label < counts_.size(); ++label) {
    if (support(label) > 0) rates.push_back(rate(label));
  }
  return mean_and_deviation(rates).mean;
}

double Confusion::balanced_accuracy() const {
  return mean_over_classes([&](std::size_t label) { return recall(label); });
}

double Confusion::macro_f1() const {
  return mean_over_classes([&](std::size_t label) {
    const double p = precision(label), r = recall(label);
    return p + r > 0 ? 2 * p * r / (p + r) : 0;
  });
}

double error_rate(std::span<const float> decisions, const Targets& labels, std::size_t label) {
  std::size_t wrong = 0;
  for (std::size_t r = 0; r < decisions.size(); ++r) {
    wrong += (decisions[r] > 0) != labels.has(r, label) ? 1 : 0;
  }
  return ratio(wrong, decisions.size());
}

double average_precision(std::span<const float> decisions, const Targets& labels, std::size_t label) {
  std::vector<std::uint8_t> membership(decisions.size());
  for (std::size_t r = 0; r < decisions.size(); ++r) membership[r] = labels.has(r, label) ? 1 : 0;
  return Ranking(decisions, membership).average_precision();
}

double mean_average_precision(const std::function<std::vector<float>(std::size_t label)>& decisions_of,
                              const Targets& labels) {
  const Indices sizes = labels.counts();
  std::vector<double> precisions;
  for (std::size_t label = 0; label < sizes.size(); ++label) {
    if (sizes[label] > 0) precisions.push_back(average_precision(decisions_of(label), labels, label));
  }
  return mean_and_deviation(precisions).mean;
}

MeanAndDeviation mean_and_deviation(const std::vector<double>& values) {
  if (values.empty()) return {};
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {mean, std::sqrt(squares / std::max(1.0, count - 1))};
}

}  // namespace imk
