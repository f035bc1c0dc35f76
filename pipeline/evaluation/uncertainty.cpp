#include "pipeline/evaluation/uncertainty.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

namespace imk {
namespace {

constexpr double kNormalQuantile = 1.959964;  // at 97.5%
constexpr double kLargestExactSum = 10'000;   // beyond it, a sum of random signs is taken to be normal

// Student's t at 97.5%: from a table, and beyond it by Fisher's expansion, which is within 0.2% there.
double student_quantile(std::size_t degrees) {
  constexpr std::array kFirst{12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365};
  if (degrees <= kFirst.size()) return kFirst.at(degrees - 1);
  const double z = kNormalQuantile, n = static_cast<double>(degrees);
  return z + (std::pow(z, 3) + z) / (4 * n) + (5 * std::pow(z, 5) + 16 * std::pow(z, 3) + 3 * z) / (96 * n * n);
}

double quantile(double groups, double images) {
  return groups < images ? student_quantile(static_cast<std::size_t>(groups) - 1) : kNormalQuantile;
}

Interval wilson_interval(double rate, double independent, double quantile) {
  const double pull = quantile * quantile / independent;
  const double middle = (rate + pull / 2) / (1 + pull);
  const double half_width = std::sqrt(pull * rate * (1 - rate) + pull * pull / 4) / (1 + pull);
  return {std::clamp(middle - half_width, 0.0, rate), std::clamp(middle + half_width, rate, 1.0)};
}

double variance_of(const Variation& variation) {
  return variation.squared_influences * variation.groups / (variation.groups - 1);
}

}  // namespace

Interval interval_of_share(double share, double trials) {
  return trials > 0 ? wilson_interval(share, trials, kNormalQuantile) : Interval();
}

Interval interval_around(double figure, const Variation& variation) {
  constexpr double kRounding = 1e-20;
  if (variation.groups < 2) return {0, 1};
  const double variance = variance_of(variation);
  if (variance <= kRounding) return {figure, figure};
  return wilson_interval(figure, figure * (1 - figure) / variance, quantile(variation.groups, variation.images));
}

Interval interval_around_difference(double difference, const Variation& variation) {
  if (variation.groups < 2) return {-1, 1};
  const double half_width = quantile(variation.groups, variation.images) * std::sqrt(variance_of(variation));
  return {std::max(-1.0, difference - half_width), std::min(1.0, difference + half_width)};
}

Interval allowing_for_unseen_kinds(double figure, double groups) {
  const double seen_share = wilson_interval(/*rate=*/1, groups, kNormalQuantile).low;
  return {figure * seen_share, 1 - (1 - figure) * seen_share};
}

GroupSums::Counts GroupSums::counts_of(std::vector<GroupValue> values) {
  std::ranges::sort(values, {}, &GroupValue::group);
  Counts counts;
  Group group;
  for (std::size_t i = 0; i < values.size(); ++i) {
    group.sum += values[i].value;
    ++group.images;
    if (i + 1 == values.size() || values[i + 1].group != values[i].group) ++counts[std::exchange(group, {})];
  }
  return counts;
}

GroupSums::GroupSums(Counts counts) : counts_(std::move(counts)) {
  for (const auto& [group, count] : counts_) {
    groups_ += static_cast<double>(count);
    total_.sum += static_cast<double>(count) * group.sum;
    total_.images += static_cast<double>(count) * group.images;
  }
}

double GroupSums::sum_over_groups(const auto& term) const {
  double sum = 0;
  for (const auto& [group, count] : counts_) sum += static_cast<double>(count) * term(group);
  return sum;
}

double GroupSums::variance_of_mean() const {
  const double squares = sum_over_groups([&](Group group) { return std::pow(group.sum - mean() * group.images, 2); });
  return squares * groups_ / (groups_ - 1) / (images() * images());
}

Interval GroupSums::rate_interval() const {
  if (groups_ == 0 || (groups_ == 1 && images() > 1)) return {0, 1};
  const double rate = mean();
  double independent = images();
  if (rate == 0 || rate == 1) {
    // Nothing shows how alike a group's images are, so they count as one.
    independent = images() * images() / sum_over_groups([](Group group) { return group.images * group.images; });
  } else if (groups_ < images()) {
    independent = std::min(images(), rate * (1 - rate) / variance_of_mean());
  }
  return wilson_interval(rate, independent, quantile(groups_, images()));
}

Interval GroupSums::difference_interval() const {
  if (groups_ < 2) return {-1, 1};
  // As if one more image differed (Agresti and Min), so that runs which agree on few images are not called equal.
  const double half_width = quantile(groups_, images()) * std::sqrt(variance_of_mean() + 1 / (images() * images()));
  return {std::max(-1.0, mean() - half_width), std::min(1.0, mean() + half_width)};
}

double GroupSums::sign_p_value() const {
  const double reach = sum_over_groups([](Group group) { return std::abs(group.sum); });
  const double squares = sum_over_groups([](Group group) { return group.sum * group.sum; });
  if (reach > kLargestExactSum) return std::erfc(std::abs(total_.sum) / std::sqrt(2 * squares));

  // chances[k] is the probability that the groups with a positive sign add up to k, which makes the total 2 k - reach.
  std::vector<double> chances{1};
  for (const auto& [group, count] : counts_) {
    const auto step = static_cast<std::size_t>(std::abs(group.sum));
    for (std::size_t added = 0; step > 0 && added < count; ++added) {
      chances.resize(chances.size() + step);
      for (std::size_t k = chances.size(); k-- > 0;)
        chances[k] = (chances[k] + (k >= step ? chances[k - step] : 0)) / 2;
    }
  }
  double p_value = 0;
  for (std::size_t k = 0; k < chances.size(); ++k) {
    if (std::abs(2 * static_cast<double>(k) - reach) >= std::abs(total_.sum)) p_value += chances[k];
  }
  return std::min(1.0, p_value);
}

}  // namespace imk
