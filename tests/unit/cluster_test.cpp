#include <algorithm>
#include <cmath>

#include "pipeline/cluster/discriminative.hpp"
#include "pipeline/cluster/fuzzifier.hpp"
#include "pipeline/cluster/fuzzy_c_means.hpp"
#include "pipeline/cluster/seeding.hpp"
#include "tests/unit/support.hpp"

namespace imk {
namespace {

Matrix clustered(const Matrix& points, const Matrix& start, double fuzzifier, std::size_t iterations) {
  FuzzyCMeansState state{start};
  fuzzy_c_means(points, state, {fuzzifier, iterations}, one_rank);
  return state.centers;
}

// One step of the paper's algorithm 2, as it is written there.
std::vector<double> plain_step(const Matrix& points, const Matrix& centers, double f) {
  std::vector<double> sums(centers.values.size());
  for (std::size_t i = 0; i < centers.rows; ++i) {
    double total = 0;
    for (std::size_t k = 0; k < points.rows; ++k) {
      double inverse = 0;
      for (std::size_t j = 0; j < centers.rows; ++j) {
        inverse += std::pow(exact_squared_distance(centers.row(i), points.row(k)) /
                                exact_squared_distance(centers.row(j), points.row(k)),
                            1 / (f - 1));
      }
      total += std::pow(inverse, -f);
      for (std::size_t c = 0; c < points.columns; ++c) {
        sums[i * points.columns + c] += std::pow(inverse, -f) * points.at(k)[c];
      }
    }
    for (std::size_t c = 0; c < points.columns; ++c) sums[i * points.columns + c] /= total;
  }
  return sums;
}

TEST(FuzzyCMeans, AStepFollowsThePaper) {
  Random random(1);
  const Matrix points = random_matrix(1103, 7, random), start = random_matrix(19, 7, random);
  for (const double fuzzifier : {1.0, 1.05, 1.2, 2.0, 4.0}) {
    const auto expected = plain_step(points, start, std::max(fuzzifier, 1 + 1e-12));
    on_every_instruction_set([&] {
      const Matrix centers = clustered(points, start, fuzzifier, 1);
      for (std::size_t i = 0; i < expected.size(); ++i) ASSERT_NEAR(centers.values[i], expected[i], 2e-5) << fuzzifier;
    });
  }
}

TEST(FuzzyCMeans, FewerDistinctDescriptorsThanCentersStayOnTheirCenters) {
  const Matrix points = matrix_of(2, {0, 0, 0, 0, 1, 2, 1, 2, 1, 2, -3, 1});
  for (const double fuzzifier : {1.0, 1.001, 1.2, 2.0}) {
    on_every_instruction_set([&] {
      const Matrix centers = clustered(points, seed_centers(points, 20, 0), fuzzifier, 10);
      for (std::size_t c = 0; c < centers.rows; ++c) {
        double nearest = HUGE_VAL;
        for (std::size_t r = 0; r < points.rows; ++r) {
          nearest = std::min(nearest, exact_squared_distance(centers.row(c), points.row(r)));
        }
        ASSERT_LT(nearest, 1e-8);
      }
    });
  }
}

TEST(FuzzyCMeans, ContinuesFromAStoredState) {
  Random random(2);
  const Matrix points = random_matrix(600, 5, random), start = seed_centers(points, 9, 0);
  FuzzyCMeansState state{start};
  fuzzy_c_means(points, state, {1.2, 3}, one_rank);
  fuzzy_c_means(points, state, {1.2, 8}, one_rank);
  EXPECT_EQ(state.centers.values, clustered(points, start, 1.2, 8).values);
}

TEST(Fuzzifier, TheSafeOneKeepsCentersApartWhereTheTextbookOneMergesThem) {
  Random random(3);
  for (const std::size_t d : {16, 128}) {
    const Matrix points = random_matrix(3000, d, random, std::sqrt(3.0 / static_cast<double>(d)));
    const Matrix seeds = clustered(points, seed_centers(points, 24, 0), 1, 1);
    const double bound = collapse_fuzzifier(points);
    EXPECT_NEAR(bound, 1 / (1 - 2.0 / static_cast<double>(d)), 0.03);  // lambda is about 1 / d without structure
    EXPECT_EQ(merged_centers(seeds, clustered(points, seeds, safe_fuzzifier(bound), 100)), 0);
    EXPECT_EQ(merged_centers(seeds, clustered(points, seeds, 2, 100)), 23);
  }
}

// Each row is a candidate's, and says which of the class's images lie nearer to it than all of the rest.
CandidateDistances distances_with(const std::vector<std::vector<bool>>& near) {
  constexpr std::size_t kRest = 30;
  CandidateDistances distances{.of_class = Matrix(near.size(), near[0].size()), .of_rest = Matrix(near.size(), kRest)};
  std::ranges::fill(distances.of_rest.values, 1.0F);
  for (std::size_t c = 0; c < near.size(); ++c) {
    for (std::size_t image = 0; image < near[c].size(); ++image)
      distances.of_class.at(c)[image] = near[c][image] ? 0 : 1;
  }
  distances.candidate_units.assign(near.size(), 0);
  distances.image_units.assign(near[0].size(), 1);
  return distances;
}

TEST(DiscriminativeCenters, LaterOnesFindTheImagesThatEarlierOnesMissed) {
  const std::vector<bool> most{true, true, true, false, false}, others{false, false, false, true, true};
  const auto chosen = choose_candidates(distances_with({others, most, most, std::vector(5, false)}), 3);
  ASSERT_EQ(chosen.size(), 3);
  EXPECT_EQ(std::tuple(chosen[0].row, chosen[1].row, chosen[2].row), std::tuple(1, 0, 2));
  EXPECT_NEAR(chosen[0].gain, 0.6, 1e-6);
  EXPECT_NEAR(chosen[2].gain, 0.3, 1e-6);
}

TEST(DiscriminativeCenters, FindingItsOwnUnitCountsForNothing) {
  CandidateDistances distances = distances_with({{true, true, false}, {false, false, true}});
  distances.image_units = {0, 0, 1};
  const auto chosen = choose_candidates(distances, 5);
  ASSERT_EQ(chosen.size(), 2);
  EXPECT_EQ(chosen[0].row, 1);
  EXPECT_EQ(chosen[1].gain, 0);
}

}  // namespace
}  // namespace imk
