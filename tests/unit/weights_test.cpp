#include <algorithm>
#include <cmath>

#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/svm/kernel_weights.hpp"
#include "tests/unit/support.hpp"

namespace imk {
namespace {

constexpr std::size_t kImages = 240, kClasses = 4;

// A Gaussian kernel on points that lie `signal` apart by one bit of their class, in noise of about 1.
Matrix gram_of(double signal, unsigned bit, Random& random) {
  Matrix points = random_matrix(kImages, 4, random), gram(kImages, kImages);
  for (std::size_t i = 0; i < kImages; ++i)
    points.at(i)[0] += static_cast<float>(signal * ((i % kClasses >> bit) & 1U));
  for (std::size_t i = 0; i < gram.values.size(); ++i) {
    gram.values[i] = std::exp(-squared_distance(points.row(i / kImages), points.row(i % kImages)) / 16);
  }
  return gram;
}

std::vector<double> weights_of(std::vector<Matrix> grams, const Indices& order = first_indices(kImages),
                               bool prefers_few_kernels = false) {
  for (Matrix& gram : grams) gram = rows_of(transpose_of(rows_of(gram, order)), order);
  WeightProblem problem{.grams = std::move(grams), .cost = 30, .prefers_few_kernels = prefers_few_kernels};
  for (const std::size_t i : order) {
    problem.labels.add(std::array{static_cast<int>(i % kClasses)});
    problem.folds.push_back(static_cast<int>(i / kClasses % 3));
  }
  return learn_kernel_weights(problem, [] {});
}

TEST(KernelWeights, GoToTheKernelsThatEachKnowAPartAndNoneToNoise) {
  Random random(1);
  const auto weights = weights_of({gram_of(1.5, 0, random), gram_of(0, 0, random), gram_of(1.5, 1, random)});
  EXPECT_GT(std::min(weights[0], weights[2]), 0.02);
  EXPECT_EQ(weights[1], 0);
  EXPECT_NEAR(weights[0] + weights[2], 1, 1e-12);
}

TEST(KernelWeights, AreSharedByKernelsThatKnowTheSameUnlessFewAreWanted) {
  Random random(5);
  const Matrix first = gram_of(1.5, 0, random), noise = gram_of(0, 0, random);
  Matrix similar = first;
  for (std::size_t i = 0; i < similar.values.size(); ++i) similar.values[i] += noise.values[i] / 500;
  EXPECT_NEAR(weights_of({first, similar})[0], 0.5, 0.15);
  EXPECT_EQ(weights_of({first, similar}, first_indices(kImages), /*prefers_few_kernels=*/true)[1], 0);
}

TEST(KernelWeights, DoNotDependOnTheOrderOfTheImages) {
  Random random(4);
  const std::vector grams{gram_of(3, 0, random), gram_of(2, 1, random)};
  Indices by_fold = first_indices(kImages);
  std::ranges::stable_sort(by_fold, std::greater<>(), [](std::size_t i) { return i / kClasses % 3; });
  EXPECT_NEAR(weights_of(grams)[0], weights_of(grams, by_fold)[0], 1e-3);
}

TEST(KernelWeights, MakeUpForAKernelWhoseValuesHardlyVary) {
  Random random(2);
  const Matrix plain = gram_of(1.5, 0, random);
  Matrix faint = gram_of(1.5, 1, random);
  for (float& value : faint.values) value = 1 - (1 - value) / 500;
  const auto weights = weights_of({plain, faint});
  EXPECT_GT(weights[0], 0);
  EXPECT_GT(weights[1] / weights[0], 64);
}

TEST(KernelWeights, DoNotDependOnAKernelsScaleAndTakeAnIndefiniteOne) {
  Random random(3);
  const Matrix first = gram_of(1.5, 0, random), second = gram_of(1.5, 1, random);
  Matrix larger = second, indefinite = second;
  for (float& value : larger.values) value *= 1024;
  const auto plain = weights_of({first, second}), scaled = weights_of({first, larger});
  EXPECT_NEAR(1024 * scaled[1] / scaled[0], plain[1] / plain[0], 1e-6);
  for (std::size_t i = 0; i < kImages; ++i) indefinite.at(i)[i] -= 0.3F;
  EXPECT_GT(weights_of({first, indefinite})[1], 0.1);
}

}  // namespace
}  // namespace imk
