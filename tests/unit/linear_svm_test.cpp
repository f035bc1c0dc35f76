#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/svm/calibration/calibration.hpp"
#include "pipeline/svm/linear/landmark_factor.hpp"
#include "pipeline/svm/linear/linear_svms.hpp"
#include "tests/unit/svm_problems.hpp"

namespace imk {
namespace {

RoundedRows rounded(const Matrix& values) {
  RoundedRows rows(values.rows, values.columns);
  for (std::size_t r = 0; r < values.rows; ++r) rows.set(r, values.row(r));
  return rows;
}

Matrix restored(const RoundedRows& rows) {
  Matrix values(rows.size(), rows.columns());
  for (std::size_t r = 0; r < values.rows; ++r) rows.restore(r, {0, values.columns}, values.at(r));
  return values;
}

TEST(RoundedRows, KeepEachSegmentToHalfOfItsOwnStep) {
  Random random(1);
  Matrix values = random_matrix(5, 3 * kSegment, random);
  const std::array sizes{1000.0F, 0.0F, 0.001F};
  for (std::size_t i = 0; i < values.values.size(); ++i) values.values[i] *= sizes.at(i / kSegment % sizes.size());
  const Matrix weights = random_matrix(1, values.columns, random);
  on_every_instruction_set([&] {
    const RoundedRows rows = rounded(values);
    const Matrix back = restored(rows);
    for (std::size_t i = 0; i < values.values.size(); ++i) {
      ASSERT_NEAR(back.values[i], values.values[i], sizes.at(i / kSegment % sizes.size()) / 253);
    }
    EXPECT_NEAR(rows.dot(3, weights.values), dot_product(back.row(3), weights.values), 1e-2);
  });
}

TEST(RoundedRows, AddUpAlikeInAnyOrderAndParts) {
  Random random(2);
  const RoundedRows rows = rounded(random_matrix(23, 2 * kSegment, random));
  const Matrix values = restored(rows);
  std::vector<WeightedRow> terms;
  for (std::uint32_t r = 0; r < rows.size(); ++r) terms.push_back({r, static_cast<float>(random.uniform(-1, 1))});
  const double scale = RoundedRows::kLargestFactor / rows.largest_step();
  on_every_instruction_set([&] {
    std::vector<double> whole(values.columns), in_parts(values.columns);
    rows.add_rows(terms, scale, whole);
    std::ranges::reverse(terms);
    rows.add_rows(std::span(terms).first(6), scale, in_parts);
    rows.add_rows(std::span(terms).subspan(6), scale, in_parts);
    EXPECT_EQ(whole, in_parts);
    double plain = 0;
    for (const auto& [row, weight] : terms) plain += double{weight} * values.at(row)[70];
    EXPECT_NEAR(whole[70] / scale, plain, 1e-5);
  });
}

TEST(LandmarkFactor, GivesFeaturesWhoseProductsAreTheKernelEvenWithRepeatedLandmarks) {
  Random random(3);
  Matrix points = random_matrix(250, 2, random);
  std::ranges::copy(points.row(7), points.at(150));
  const Matrix gram = gaussian_gram(points);
  std::vector<float> memory(LandmarkFactor::floats_for(gram.rows));
  LandmarkFactor factor(memory, gram.rows);
  factor.compute(
      [&](Range columns, Strided<float> out) {
        for (std::size_t r = 0; r < columns.last; ++r) {
          std::copy_n(gram.at(r) + columns.first, columns.size(), out.values + r * out.stride);
        }
      },
      NodeProcesses());
  Matrix values = gram;
  append_rows(values, Matrix(factor.size() - gram.rows, gram.columns));
  Matrix features = values;
  factor.to_features(features);
  const Matrix products = scatter_of(features);
  for (std::size_t i = 0; i < gram.values.size(); ++i) ASSERT_NEAR(products.values[i], gram.values[i], 3e-4);

  const Matrix weights = random_matrix(factor.size(), 1, random);
  Matrix coefficients = weights;
  factor.to_coefficients(coefficients);
  for (std::size_t image = 0; image < gram.rows; ++image) {
    ASSERT_NEAR(dot_product(coefficients.values, values.column(image, {0, values.rows})),
                dot_product(weights.values, features.column(image, {0, values.rows})), 2e-3);
  }
}

// Of the objective, in a plain loop over all rows.
double relative_gradient(const Matrix& values, const Targets& labels, std::size_t label, std::span<const float> weights,
                         double cost) {
  std::vector<float> gradient(weights.begin(), weights.end());
  for (std::size_t r = 0; r < values.rows; ++r) {
    const double sign = labels.has(r, label) ? 1 : -1;
    const double slack = std::clamp<double>(1 - sign * dot_product(values.row(r), weights), 0, NearRows::kLargestSlack);
    for (std::size_t k = 0; k < values.columns; ++k)
      gradient[k] -= static_cast<float>(cost * sign * slack * values.at(r)[k]);
  }
  return std::sqrt(squared_norm(gradient) / squared_norm(weights));
}

TEST(LinearSvms, ReachTheOptimumOfAllRowsFromTheNearOnes) {
  constexpr std::size_t kRows = 6000, kClasses = 40;
  Random random(4);
  const Matrix places = random_matrix(kClasses, 2 * kSegment, random, 0.06);
  Matrix values = random_matrix(kRows, places.columns, random, 0.1);
  std::vector<int> classes;
  for (std::size_t r = 0; r < kRows; ++r) {
    classes.push_back(static_cast<int>(r % kClasses));
    std::ranges::transform(values.row(r), places.row(r % kClasses), values.at(r), std::plus<>());
    values.at(r)[0] = 1;
  }
  const RoundedRows rows = rounded(values);
  values = restored(rows);
  const Indices all = first_indices(kRows);
  const Targets labels(classes);
  const LinearData data{rows, all, labels, rows.largest_step(), all};
  for (const double cost : {0.001, 1.0}) {
    const Preconditioner preconditioner(rows_of(values, first_indices(Preconditioner::kSampleRows)), cost * kRows);
    const LinearProblem problem{data, preconditioner, {3, 17}, cost, /*tolerance=*/1e-7};
    LinearState state{Matrix(2, values.columns)}, second_sweep;
    solve_linear_svms(problem, state, [&] { second_sweep = state.sweeps == 2 ? state : second_sweep; });
    EXPECT_TRUE(state.converged());
    EXPECT_LT(relative_gradient(values, labels, 17, state.weights.row(1), cost), 0.01) << cost;
    solve_linear_svms(problem, second_sweep, [] {});
    EXPECT_EQ(second_sweep.weights.values, state.weights.values);

    LinearState late{.weights = Matrix(2, values.columns), .sweeps = kMostSweeps - 1};
    solve_linear_svms(problem, late, [] {});
    EXPECT_FALSE(late.converged());
  }
}

TEST(Leads, AreOverTheBestOtherClassOrElseMargins) {
  const Matrix values = matrix_of(3, {2, 1, -1, 0, -3, 1});
  EXPECT_EQ(leads_of(values, {0, 1, 2}, Targets({0, 1})), (std::vector<double>{1, -4}));
  EXPECT_EQ(leads_of(matrix_of(1, {2, 0.5}), {1}, Targets({0, 1})), (std::vector<double>{-2, 0.5}));
}

TEST(HeldOutLoss, IsTheEntropyWhateverTheScaleEvenIfMostImagesAreWrong) {
  constexpr std::size_t kRows = 1000, kClasses = 10, kRight = 300;
  for (const float scale : {1.0F, 3.0F}) {
    Matrix values(kRows, kClasses);
    for (std::size_t r = 0; r < kRows; ++r) values.at(r)[r < kRight ? 0 : 1] = scale;
    const double entropy = -300 * std::log(0.3) - 700 * std::log(0.7 / 9);
    EXPECT_NEAR(held_out_loss(values, first_indices(kClasses), Targets(std::vector(kRows, 0))), entropy, 0.1);
  }
}

}  // namespace
}  // namespace imk
