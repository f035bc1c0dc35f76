#include <algorithm>
#include <cmath>

#include "pipeline/svm/calibration/calibration.hpp"
#include "pipeline/svm/calibration/familiarity.hpp"
#include "tests/unit/svm_problems.hpp"

namespace imk {
namespace {

TEST(Svm, TheHardMarginOfPointsOnALine) {
  const Stored stored(matrix_of(3, {1, 3, 4, 3, 9, 12, 4, 12, 16}));  // x = 1, 3 and 4 under the linear kernel
  for (const int label : {0, 1}) {
    const Svm svm = stored.train({0, 1, 1}, label, HUGE_VAL);
    ASSERT_TRUE(svm.separable());
    EXPECT_NEAR(stored.decision(svm, 2), label == 1 ? 2 : -2, 1e-3);  // f(x) = x - 2
  }
  EXPECT_FALSE(stored.train({0, 1, 0}, 1, HUGE_VAL).separable());
  EXPECT_EQ(stored.decision(stored.train({0, 1, 1}, 2, 1), 0), kAbsentClass);
}

TEST(Svm, SaysWhenItStopsAtTheLimitOfIterations) {
  Random random(4);
  const Matrix points = random_matrix(30, 2, random);
  Matrix linear(points.rows, points.rows);
  for (std::size_t i = 0; i < linear.values.size(); ++i) {
    const auto a = points.row(i / points.rows), b = points.row(i % points.rows);
    linear.values[i] = std::round(64 * a[0]) * std::round(64 * b[0]) + std::round(64 * a[1]) * std::round(64 * b[1]);
  }
  const Stored stored(linear);
  const auto labels = ring_labels(points, random);  // which no line separates
  EXPECT_EQ(stored.train(labels, 1, 1e9).outcome, Outcome::kCapped);
  EXPECT_EQ(stored.train(labels, 1, 1e-3).outcome, Outcome::kConverged);
}

TEST(Calibration, RecoversTheSlopeAndOffsetsThatMadeTheLabels) {
  Random random(3);
  const Matrix decisions = random_matrix(20000, 2, random);
  const auto labels_with = [&](double offset) {
    std::vector<int> labels;
    for (std::size_t r = 0; r < decisions.rows; ++r) {
      labels.push_back(
          random.uniform() < 1 / (1 + std::exp(2 * (decisions.at(r)[0] - decisions.at(r)[1]) + offset)) ? 1 : 0);
    }
    return Targets(labels);
  };
  EXPECT_NEAR(fit_calibration(decisions, labels_with(0), false).slopes[0], 2, 0.1);
  // Class 1 is rare here. Giving both classes the same weight takes most of its handicap away.
  const Calibration balanced = fit_calibration(decisions, labels_with(3), true);
  EXPECT_NEAR(balanced.slopes[1], 2, 0.2);
  EXPECT_LT(std::abs(balanced.offsets[0] - balanced.offsets[1]), 1);
}

TEST(Calibration, DoesNotSuppressAClassThatWasNeverHeldOutFromItsSvm) {
  constexpr std::size_t kClasses = 3, kOfOneGroup = 2;
  Random random(4);
  Matrix decisions = random_matrix(600, kClasses, random);
  std::vector<int> labels;
  for (std::size_t r = 0; r < decisions.rows; ++r) {
    labels.push_back(static_cast<int>(r % kClasses));
    decisions.at(r)[r % kClasses] += r % kClasses == kOfOneGroup ? static_cast<float>(kAbsentClass) : 1;
  }
  const Calibration fitted = fit_calibration(decisions, Targets(labels), /*balanced=*/true);
  EXPECT_EQ(fitted.winner(std::array{0.0F, 0.0F, 0.3F}), kOfOneGroup);
  EXPECT_EQ(fitted.winner(std::array{0.3F, 0.0F, 0.0F}), 0);
}

TEST(Calibration, GivesEachOfSeveralLabelsItsOwnCurveAndThreshold) {
  Random random(5);
  const Matrix decisions = random_matrix(40000, 2, random, 2);
  const std::array slopes{2.0, 4.0}, offsets{0.5, -3.0};
  Targets labels = Targets::none_yet(/*exclusive=*/false);
  for (std::size_t r = 0; r < decisions.rows; ++r) {
    std::vector<int> own;
    for (const int c : {0, 1}) {
      if (random.uniform() < 1 / (1 + std::exp(-slopes.at(c) * decisions.at(r)[c] - offsets.at(c)))) own.push_back(c);
    }
    labels.add(own);
  }
  const Calibration fitted = fit_calibration(decisions, labels, /*balanced=*/false);
  for (const int c : {0, 1}) {
    EXPECT_NEAR(fitted.slopes[c], slopes.at(c), 0.15);
    EXPECT_NEAR(fitted.offsets[c], offsets.at(c), 0.15);
    EXPECT_NEAR(fitted.thresholds[c], 0.44, 0.12);  // for true probabilities it is half of the best F1
  }
  EXPECT_EQ(fitted.chosen(std::array{1.5F, 1.5F}), (std::vector{0, 1}));
  EXPECT_EQ(fitted.chosen(std::array{0.3F, 0.3F}), std::vector{0});
  EXPECT_TRUE(fitted.chosen(std::array{-2.0F, -2.0F}).empty());
}

TEST(Familiarity, IsUniformForImagesLikeTheHeldOutOnes) {
  Random random(6);
  const Familiarity familiarity = Familiarity::of_held_out(random_matrix(30000, 3, random), 30000);
  for (const float score : {-0.5F, 0.0F, 0.8F}) {
    EXPECT_NEAR(familiarity.share_below(std::array{-1.0F, score, -1.0F}), std::pow((score + 1) / 2, 3), 0.01);
  }
  EXPECT_LT(familiarity.share_below(std::array{-2.0F, -2.0F, -2.0F}), 1e-4);
  EXPECT_EQ(familiarity.share_below(std::array{2.0F, -2.0F, -2.0F}), 1);
}

}  // namespace
}  // namespace imk
