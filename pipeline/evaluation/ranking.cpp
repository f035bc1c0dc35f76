#include "pipeline/evaluation/ranking.hpp"

#include <numeric>

namespace imk {

Ranking::Ranking(std::span<const float> scores, std::span<const std::uint8_t> membership) : slots_(scores.size()) {
  for (std::size_t i = 0; i < scores.size(); ++i) {
    if (membership[i] != 0) levels_.push_back(scores[i]);
  }
  levels_ = sorted_set(std::move(levels_));
  members_from_.resize(2 * levels_.size() + 2);
  others_from_.resize(members_from_.size());
  for (std::size_t i = 0; i < scores.size(); ++i) {
    const std::size_t level = place_in(levels_, scores[i]);
    const bool on_level = level < levels_.size() && levels_[level] == scores[i];
    slots_[i] = static_cast<std::uint32_t>(2 * level + (on_level ? 1 : 0));
    ++(membership[i] != 0 ? members_from_ : others_from_)[slots_[i]];
  }
  for (auto* counts : {&members_from_, &others_from_}) {
    std::partial_sum(counts->rbegin(), counts->rend(), counts->rbegin());
  }
}

std::uint64_t Ranking::doubled_placement(std::size_t image, bool is_member) const {
  const std::size_t slot = slots_[image];
  if (is_member) return 2 * others() - others_from_[slot] - others_from_[slot + 1];
  return members_from_[slot] + members_from_[slot + 1];
}

CurvePoint Ranking::at_level(std::size_t level) const {
  const auto found = static_cast<double>(members_from_[2 * level + 1]);
  const auto mistaken = static_cast<double>(others_from_[2 * level + 1]);
  return {.threshold = levels_[level],
          .recall = found / static_cast<double>(members()),
          .false_positive_rate = mistaken / static_cast<double>(others()),
          .precision = found / (found + mistaken)};
}

double Ranking::average_precision() const {
  double sum = 0;
  for (std::size_t level = levels_.size(); level-- > 0;) {
    const std::size_t on_level = members_from_[2 * level + 1] - members_from_[2 * level + 2];
    sum += static_cast<double>(on_level) * at_level(level).precision;
  }
  return members() == 0 ? 0 : sum / static_cast<double>(members());
}

std::vector<CurvePoint> Ranking::curve(std::size_t steps) const {
  std::vector<CurvePoint> points;
  if (members() == 0 || others() == 0) return points;
  for (std::size_t step = 1, level = levels_.size() - 1; step <= steps; ++step) {
    while (members_from_[2 * level + 1] * steps < step * members()) --level;
    points.push_back(at_level(level));
  }
  return points;
}

RankingInFolds::RankingInFolds(std::span<const float> scores, std::span<const std::uint8_t> membership,
                               const std::vector<Indices>& folds, std::size_t curve_steps)
    : influences(scores.size()) {
  std::vector<Ranking> rankings;
  double pairs = 0, ordered_pairs = 0;
  for (const Indices& fold : folds) {
    const Ranking& ranking = rankings.emplace_back(pick(scores, fold), pick(membership, fold));
    pairs += static_cast<double>(ranking.members() * ranking.others());
    for (std::size_t i = 0; i < fold.size(); ++i) {
      influences[fold[i]] = static_cast<double>(ranking.doubled_placement(i, membership[fold[i]] != 0)) / 2;
      if (membership[fold[i]] != 0) ordered_pairs += influences[fold[i]];
    }
  }
  if (pairs == 0) return;
  auc = ordered_pairs / pairs;
  curve.resize(curve_steps);
  for (std::size_t f = 0; f < folds.size(); ++f) {
    const Ranking& ranking = rankings[f];
    for (const std::size_t image : folds[f]) {
      const auto image_pairs = static_cast<double>(membership[image] != 0 ? ranking.others() : ranking.members());
      influences[image] = (influences[image] - auc * image_pairs) / pairs;
    }
    const double share = static_cast<double>(ranking.members() * ranking.others()) / pairs;
    for (auto mean = curve.begin(); const CurvePoint& point : ranking.curve(curve_steps)) {
      mean->threshold += share * point.threshold;
      mean->recall += share * point.recall;
      mean->false_positive_rate += share * point.false_positive_rate;
      mean->precision += share * point.precision;
      ++mean;
    }
  }
}

}  // namespace imk
