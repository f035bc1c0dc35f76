#include <rapidcheck.h>

#include <algorithm>
#include <map>

#include "pipeline/evaluation/folds.hpp"
#include "pipeline/evaluation/metrics.hpp"
#include "pipeline/evaluation/ranking.hpp"
#include "pipeline/evaluation/stratified_sample.hpp"
#include "pipeline/evaluation/uncertainty.hpp"
#include "pipeline/svm/calibration/operating_point.hpp"
#include "tests/unit/support.hpp"

namespace imk {
namespace {

struct DrawnImages {
  explicit DrawnImages(Random& random) {
    for (std::size_t count = 20 + random.below(200); labels.size() < count;) {
      labels.push_back(static_cast<int>(random.below(1 + random.below(5))));
      contents.push_back(random.next());
    }
  }
  std::vector<int> labels;
  std::vector<std::uint64_t> contents;
};

TEST(Folds, SpreadEveryClassEvenly) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed) {
    Random random(seed);
    const DrawnImages images(random);
    const auto folds = stratified_folds(Targets(images.labels), images.contents, 4, seed);
    std::map<int, std::array<int, 4>> counts;
    for (std::size_t i = 0; i < folds.size(); ++i) ++counts[images.labels[i]].at(folds[i]);
    for (const auto& row : counts) {
      RC_ASSERT(*std::max_element(row.second.begin(), row.second.end()) -
                    *std::min_element(row.second.begin(), row.second.end()) <=
                1);
    }
  }));
}

TEST(Folds, NeverSplitAUnit) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed) {
    Random random(seed);
    const DrawnImages images(random);
    std::vector<std::uint64_t> units(images.labels.size());
    for (auto& unit : units) unit = random.below(40);
    const auto folds = stratified_folds(Targets(images.labels), units, 3, seed);
    std::map<std::uint64_t, int> fold_of;
    for (std::size_t i = 0; i < folds.size(); ++i)
      RC_ASSERT(fold_of.try_emplace(units[i], folds[i]).first->second == folds[i]);
  }));
}

TEST(Folds, NameLinkedUnitsByTheirLeast) {
  const std::vector<UnitLink> links{{9, 7}, {8, 3}, {5, 2}, {7, 5}};
  EXPECT_EQ(with_joined_units({2, 3, 4, 5, 7, 8, 9}, links), (std::vector<std::uint64_t>{2, 3, 4, 2, 2, 3, 2}));
}

TEST(Ranking, CountsPairsAsAPlainLoopDoes) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed) {
    Random random(seed);
    std::vector<float> scores{1, 1};
    std::vector<std::uint8_t> membership{0, 1};
    for (std::size_t more = random.below(40); more > 0; --more) {
      scores.push_back(static_cast<float>(random.below(6)));
      membership.push_back(static_cast<std::uint8_t>(random.below(2)));
    }
    const Ranking ranking(scores, membership);
    std::vector<std::uint64_t> doubled(scores.size());
    double doubled_pairs = 0;
    for (std::size_t i = 0; i < scores.size(); ++i) {
      for (std::size_t k = 0; k < scores.size(); ++k) {
        if (membership[i] == 0 || membership[k] == 1 || scores[i] < scores[k]) continue;
        const int credit = scores[i] > scores[k] ? 2 : 1;
        doubled[i] += credit;
        doubled[k] += credit;
        doubled_pairs += credit;
      }
    }
    for (std::size_t i = 0; i < scores.size(); ++i)
      RC_ASSERT(ranking.doubled_placement(i, membership[i] == 1) == doubled[i]);
    const RankingInFolds whole(scores, membership, {first_indices(scores.size())}, /*curve_steps=*/1);
    RC_ASSERT(whole.auc == doubled_pairs / static_cast<double>(2 * ranking.members() * ranking.others()));
  }));
}

TEST(Ranking, ComparesImagesOnlyWithinTheirFold) {
  // The first fold has 2 pairs, both in order. The second has 1, in the wrong order, and the last image is in no fold.
  const std::vector<float> scores{1, 2, 3, 20, 10, 0};
  const std::vector<std::uint8_t> membership{0, 1, 1, 0, 1, 1};
  const RankingInFolds ranking(scores, membership, {{0, 1, 2}, {3, 4}}, /*curve_steps=*/2);
  EXPECT_DOUBLE_EQ(ranking.auc, 2.0 / 3);
  EXPECT_DOUBLE_EQ(ranking.curve.back().false_positive_rate, 1.0 / 3);
  EXPECT_DOUBLE_EQ(ranking.influences[4], -2.0 / 9);
  EXPECT_EQ(ranking.influences[5], 0);
  EXPECT_TRUE(std::isnan(RankingInFolds(scores, membership, {{1, 2}, {0, 3}}, /*curve_steps=*/2).auc));
}

TEST(OperatingPoint, LeavesAsManyGapsBelowAsMayBeMissed) {
  OperatingPoint point{.classes = {0}, .scores = {1, 2, 3, 4, 5, 6, 7, 8, 9}};
  for (const auto& [sensitivity, threshold] : {std::pair(1.0, 1), {0.9, 1}, {0.81, 1}, {0.8, 2}, {0.5, 5}, {0.01, 9}}) {
    point.aim_at(sensitivity);
    EXPECT_EQ(point.threshold, threshold);
  }
  EXPECT_EQ(positives_needed(0.95), 19);
}

TEST(Folds, SpreadRareLabelsThatComeWithCommonOnes) {
  constexpr int kRareLabels = 5, kFolds = 4;
  EXPECT_TRUE(rc::check([](std::uint64_t seed) {
    Random random(seed);
    Targets labels = Targets::none_yet(/*exclusive=*/false);
    std::vector<std::uint64_t> units;
    for (int image = 0; image < 200; ++image) {
      std::vector<int> own;
      for (const int common : {0, 1}) {
        if (random.uniform() < 0.6) own.push_back(common);
      }
      if (image < kRareLabels * kFolds) own.push_back(2 + image / kFolds);
      labels.add(own);
      units.push_back(random.next());
    }
    const auto folds = stratified_folds(labels, units, kFolds, seed);
    const Indices totals = labels.counts();
    for (int fold = 0; fold < kFolds; ++fold) {
      Indices held_out = first_indices(folds.size());
      std::erase_if(held_out, [&](std::size_t image) { return folds[image] != fold; });
      const Indices counts = labels.subset(held_out).counts(totals.size());
      for (std::size_t c = 0; c < totals.size(); ++c) {
        const double excess = static_cast<double>(counts[c]) - static_cast<double>(totals[c]) / kFolds;
        RC_ASSERT(std::abs(excess) <= (c < 2 ? 4 : 0));
      }
    }
  }));
}

TEST(Samples, AreNestedAndInProportion) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed) {
    Random random(seed);
    const DrawnImages images(random);
    const Indices small =
        stratified_sample(images.labels, images.contents, {.size = 9, .least_of_class = 1, .seed = seed});
    const Indices large =
        stratified_sample(images.labels, images.contents, {.size = 19, .least_of_class = 1, .seed = seed});
    RC_ASSERT(small.size() == 9U && std::includes(large.begin(), large.end(), small.begin(), small.end()));
    const auto taken = pick(images.labels, large);
    for (const int label : images.labels) {
      const auto own = static_cast<double>(std::count(images.labels.begin(), images.labels.end(), label));
      const auto got = static_cast<double>(std::count(taken.begin(), taken.end(), label));
      RC_ASSERT(got >= 1 && std::abs(got - 19 * own / static_cast<double>(images.labels.size())) < 3);
    }
  }));
}

TEST(Metrics, MatchHandWorkedValues) {
  Confusion confusion(3);  // class 2 has no held-out image
  for (const auto& [label, predicted] : {std::pair(0, 0), {0, 0}, {0, 1}, {0, 2}, {1, 1}}) {
    confusion.add(label, predicted);
  }
  EXPECT_DOUBLE_EQ(confusion.accuracy(), 0.6);
  EXPECT_DOUBLE_EQ(confusion.balanced_accuracy(), 0.75);
  EXPECT_DOUBLE_EQ(confusion.macro_f1(), 2.0 / 3);
  const Matrix decisions = matrix_of(1, {2, 1, -1, -2});
  EXPECT_DOUBLE_EQ(error_rate(decisions.values, Targets({0, 1, 0, 1}), 0), 0.5);
  EXPECT_DOUBLE_EQ(average_precision(decisions.values, Targets({0, 1, 0, 1}), 0), (1 + 2.0 / 3) / 2);
  EXPECT_DOUBLE_EQ(average_precision(matrix_of(1, {0, 0, 0, 0}).values, Targets({0, 1, 1, 1}), 0), 0.25);
}

// Images that are each a group of their own, with so many of each value.
GroupSums single_images(const std::map<int, int>& counts) {
  std::vector<GroupValue> values;
  for (const auto& [value, count] : counts) {
    for (int i = 0; i < count; ++i) values.push_back({values.size(), value});
  }
  return GroupSums(GroupSums::counts_of(values));
}

TEST(Uncertainty, MatchesPublishedValues) {
  const Interval wilson = single_images({{1, 81}, {0, 182}}).rate_interval();  // Newcombe (1998), table I
  EXPECT_NEAR(wilson.low, 0.2553, 1e-4);
  EXPECT_NEAR(wilson.high, 0.3662, 1e-4);
  EXPECT_NEAR(single_images({{0, 20}}).rate_interval().high, 0.1611, 1e-4);
  EXPECT_DOUBLE_EQ(single_images({{1, 9}, {-1, 1}, {0, 50}}).sign_p_value(), 2 * 11.0 / 1024);
  EXPECT_DOUBLE_EQ(single_images({{0, 50}}).sign_p_value(), 1);
}

TEST(Uncertainty, IntervalsCoverTheTruthWhenGroupsFailTogether) {
  constexpr int kTrials = 2000, kGroups = 30, kImages = 10;
  Random random(1);
  int covered = 0, covered_without_groups = 0, zero_covered = 0, false_alarms = 0;
  const auto holds = [](Interval interval, double value) { return interval.low <= value && value <= interval.high; };
  for (int trial = 0; trial < kTrials; ++trial) {
    std::vector<GroupValue> by_group, by_image, differences;
    for (std::uint64_t group = 0; group < kGroups; ++group) {
      const auto rate = [&] { return random.uniform() < 0.75 ? 0.95 : 0.35; };  // 0.8 on average
      const double first = rate(), second = rate();
      for (int image = 0; image < kImages; ++image) {
        const int right = random.uniform() < first ? 1 : 0;
        by_group.push_back({group, right});
        by_image.push_back({by_image.size(), right});
        differences.push_back({group, (random.uniform() < second ? 1 : 0) - right});
      }
    }
    const GroupSums grouped(GroupSums::counts_of(by_group)), single(GroupSums::counts_of(by_image));
    const GroupSums difference(GroupSums::counts_of(differences));
    covered += holds(grouped.rate_interval(), 0.8) ? 1 : 0;
    covered_without_groups += holds(single.rate_interval(), 0.8) ? 1 : 0;
    zero_covered += holds(difference.difference_interval(), 0) ? 1 : 0;
    false_alarms += difference.sign_p_value() < 0.05 ? 1 : 0;
  }
  EXPECT_NEAR(covered, 0.95 * kTrials, 0.025 * kTrials);
  EXPECT_NEAR(zero_covered, 0.95 * kTrials, 0.025 * kTrials);
  EXPECT_NEAR(false_alarms, 0.04 * kTrials, 0.025 * kTrials);
  EXPECT_LT(covered_without_groups, 0.7 * kTrials);
}

}  // namespace
}  // namespace imk
