#include "pipeline/evaluation/corrected_counts.hpp"

#include <algorithm>
#include <cmath>

#include "pipeline/evaluation/uncertainty.hpp"

namespace imk {
namespace {

double count_in(const std::map<int, double>& counts, int of_class) {
  return counts.contains(of_class) ? counts.at(of_class) : 0;
}

// The unseen images of some predicted groups, and how many of them are estimated to have one class.
class Side {
 public:
  void add(const PredictedGroup& group, double share) {
    unseen_ += group.unseen;
    audited_ += group.audited;
    hits_ += group.unseen * share;
    weighted_squares_ += group.unseen * group.unseen / (group.audited + 1);
  }

  // The weighted audit is worth fewer images than it has (Kish). The unseen images are a finite draw themselves.
  [[nodiscard]] CountEstimate estimate() const {
    if (unseen_ == 0) return {};
    const double trials = std::min(audited_, unseen_ * unseen_ / weighted_squares_);
    const auto [low, high] = interval_of_share(std::min(1.0, hits_ / unseen_), trials * unseen_ / (trials + unseen_));
    return {.estimate = hits_, .low = low * unseen_, .high = high * unseen_};
  }

 private:
  double unseen_ = 0, audited_ = 0, hits_ = 0, weighted_squares_ = 0;
};

CountEstimate estimate_of(const SampleTally& sample, const SampleTally& all_samples, int of_class) {
  double audited = 0, right = 0;
  for (const auto& [predicted, group] : sample.groups) {
    audited += group.audited;
    right += group.right;
  }
  Side predicted_so, others;
  for (const auto& [predicted, group] : sample.groups) {
    const double is_predicted = std::ranges::binary_search(predicted, of_class) ? 1 : 0;
    const double hits = count_in(group.audited_in_class, of_class);
    // A group's share starts from a guess that is worth one image: that its predictions are right or wrong as those of
    // the whole sample are. That guess starts from the same group in the other samples, and that one from the model.
    const PredictedGroup& everywhere = all_samples.groups.at(predicted);
    const double elsewhere = (count_in(everywhere.audited_in_class, of_class) - hits + is_predicted) /
                             (everywhere.audited - group.audited + 1);
    const double guess = (right * is_predicted + count_in(sample.missed, of_class) + elsewhere) / (audited + 1);
    (is_predicted > 0 ? predicted_so : others).add(group, (hits + guess) / (group.audited + 1));
  }
  // The two sides' distances to their limits add in squares (Newcombe).
  const CountEstimate first = predicted_so.estimate(), second = others.estimate();
  const double estimate = count_in(sample.known, of_class) + first.estimate + second.estimate;
  constexpr double kRounding = 1e-9;
  return {
      .estimate = estimate,
      .low = std::floor(estimate - std::hypot(first.estimate - first.low, second.estimate - second.low) + kRounding),
      .high = std::ceil(estimate + std::hypot(first.high - first.estimate, second.high - second.estimate) - kRounding)};
}

}  // namespace

void SampleTally::add_known(const ClassList& truth, double images) {
  for (const int of_class : truth) known[of_class] += images;
}

void SampleTally::add_audited(const ClassList& predicted, const ClassList& truth, double images) {
  add_known(truth, images);
  PredictedGroup& group = groups[predicted];
  group.audited += images;
  group.right += predicted == truth ? images : 0;
  for (const int of_class : truth) {
    group.audited_in_class[of_class] += images;
    if (predicted != truth) missed[of_class] += images;
  }
}

std::vector<std::vector<CountEstimate>> corrected_counts(std::span<const SampleTally> samples, std::size_t classes) {
  SampleTally all_samples;
  for (const SampleTally& sample : samples) {
    for (const auto& [predicted, group] : sample.groups) {
      PredictedGroup& everywhere = all_samples.groups[predicted];
      everywhere.audited += group.audited;
      for (const auto& [of_class, images] : group.audited_in_class) everywhere.audited_in_class[of_class] += images;
    }
  }
  std::vector<std::vector<CountEstimate>> estimates;
  for (const SampleTally& sample : samples) {
    auto& of_sample = estimates.emplace_back();
    for (std::size_t c = 0; c < classes; ++c)
      of_sample.push_back(estimate_of(sample, all_samples, static_cast<int>(c)));
  }
  return estimates;
}

// Chernoff's bound on the binomial tail, which also holds for draws without replacement.
bool exceeds_chance(double hits, double expected, double draws) {
  constexpr double kOdds = 10'000;
  if (hits <= expected) return false;
  const double misses = draws - hits;
  const double of_misses = misses > 0 ? misses * std::log(misses / (draws - expected)) : 0;
  return hits * std::log(hits / expected) + of_misses > std::log(kOdds);
}

}  // namespace imk
