// The mathematics of picks and counts.
#include <gtest/gtest.h>

#include <cmath>

#include "pipeline/arrays/random.hpp"
#include "pipeline/cluster/cover.hpp"
#include "pipeline/evaluation/corrected_counts.hpp"

namespace imk {
namespace {

Indices cover_by_trying_all(CoverProblem problem, std::size_t count) {
  Indices chosen;
  while (chosen.size() < count) {
    std::vector<double> sums(problem.similarities.rows);
    for (std::size_t c = 0; c < sums.size(); ++c) {
      for (std::size_t i = 0; i < problem.covered.size(); ++i)
        sums[c] += double{problem.weights[i]} * std::max(problem.covered[i], problem.similarities.at(c)[i]);
    }
    for (const std::size_t taken : chosen) sums[taken] = -1;
    const std::size_t best = chosen.emplace_back(std::ranges::max_element(sums) - sums.begin());
    for (std::size_t i = 0; i < problem.covered.size(); ++i)
      problem.covered[i] = std::max(problem.covered[i], problem.similarities.at(best)[i]);
  }
  return chosen;
}

TEST(GreedyCover, TakesWhatTryingEveryCandidateTakes) {
  Random random(1);
  CoverProblem problem{Matrix(40, 90), std::vector<float>(90), std::vector<float>(90)};
  for (auto* values : {&problem.similarities.values, &problem.covered, &problem.weights}) {
    for (float& value : *values) value = static_cast<float>(random.below(64)) / 64;  // so that all sums are exact
  }
  EXPECT_EQ(greedy_cover(problem, 100), cover_by_trying_all(problem, 40));
}

TEST(CorrectedCounts, MatchAnExampleWorkedByHand) {
  SampleTally sample;
  sample.add_known({1}, 5);
  sample.add_audited({0}, {0}, 6);
  sample.add_audited({0}, {1}, 3);
  sample.groups[{0}].unseen = 100;
  const auto estimates = corrected_counts({&sample, 1}, 2)[0];
  // The imagined image is of class 0 with a chance of (6 + 1) / 10.
  EXPECT_NEAR(estimates[0].estimate, 6 + 100 * 6.7 / 10, 1e-9);
  EXPECT_NEAR(estimates[1].estimate, 5 + 3 + 100 * 3.3 / 10, 1e-9);
  // Wilson's interval for 0.67 of 9 * 100 / 109 trials is from 0.3460 to 0.8862.
  EXPECT_EQ(estimates[0].low, 6 + 34);
  EXPECT_EQ(estimates[0].high, 6 + 89);
}

TEST(CorrectedCounts, HoldTheTruthForGoodAndForUselessModels) {
  constexpr std::size_t kClasses = 6, kImages = 3000, kDraws = 300;
  Random random(2);
  for (const double accuracy : {0.0, 0.5, 0.9, 0.99}) {
    for (const double audited_share : {0.01, 0.1, 0.6}) {
      std::vector<double> held(kClasses);
      for (std::size_t draw = 0; draw < kDraws; ++draw) {
        SampleTally sample;
        std::vector<double> truth(kClasses);
        for (std::size_t i = 0; i < kImages; ++i) {
          const auto label = static_cast<int>(kClasses * std::pow(random.uniform(), 3));
          const int predicted = random.uniform() < accuracy ? label : static_cast<int>(random.below(kClasses - 1));
          ++truth[label];
          if (random.uniform() < audited_share) {
            sample.add_audited({predicted}, {label}, 1);
          } else {
            ++sample.groups[{predicted}].unseen;
          }
        }
        const auto estimates = corrected_counts({&sample, 1}, kClasses)[0];
        for (std::size_t c = 0; c < kClasses; ++c)
          held[c] += estimates[c].low <= truth[c] && truth[c] <= estimates[c].high ? 1.0 / kDraws : 0;
      }
      EXPECT_GE(std::ranges::min(held), 0.9) << accuracy << " " << audited_share;
    }
  }
}

TEST(ExceedsChance, OnlyFarBeyondWhatIsExpected) {
  EXPECT_FALSE(exceeds_chance(0, 0, 100));
  EXPECT_FALSE(exceeds_chance(100, 100, 100));
  EXPECT_FALSE(exceeds_chance(1, 0.01, 100));
  EXPECT_FALSE(exceeds_chance(20, 10, 100));  // a binomial tail of 2e-3
  EXPECT_TRUE(exceeds_chance(30, 10, 100));   // and of 2e-8
  EXPECT_TRUE(exceeds_chance(20, 10, 20));
}

}  // namespace
}  // namespace imk
