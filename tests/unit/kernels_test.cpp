#include <rapidcheck.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "pipeline/arrays/eigenvalues.hpp"
#include "pipeline/arrays/multiply.hpp"
#include "pipeline/cluster/seeding.hpp"
#include "pipeline/kernels/gram.hpp"
#include "pipeline/kernels/matched_distance.hpp"
#include "pipeline/kernels/parts.hpp"
#include "pipeline/kernels/rounding.hpp"
#include "pipeline/kernels/selection.hpp"
#include "tests/unit/support.hpp"

namespace imk {
namespace {

using Sets = std::vector<Matrix>;

// A matrix for each sigma, stacked.
Matrix gram_of(const Kernel& kernel, const Sets& rows, const Sets& columns, const std::vector<double>& sigmas) {
  std::vector<std::vector<float>> storage;
  const auto encodings_of = [&](const Sets& sets) {
    Encodings encodings;
    for (const Matrix& set : sets) {
      write_encoding(set, storage.emplace_back(encoding_size(set.rows, set.columns)));
      encodings.emplace_back(storage.back());
    }
    return encodings;
  };
  Matrix gram(sigmas.size() * rows.size(), columns.size());
  add_gram_block(kernel, {rows[0].columns, encodings_of(rows), encodings_of(columns), sigmas, gram.at(0),
                          columns.size(), rows.size() * columns.size()});
  return gram;
}

Sets selections_of(const Sets& sets, const Matrix& centers, std::size_t neighbors) {
  Sets selections(sets.size());
  for (std::size_t i = 0; i < sets.size(); ++i) Selector(centers, neighbors).select(sets[i], selections[i]);
  return selections;
}

double local_kernel(const Kernel& kernel, std::span<const float> x, std::span<const float> y, double sigma) {
  if (kernel.local == LocalKernel::kGaussian) return std::exp(-exact_squared_distance(x, y) / (2 * sigma * sigma));
  return std::pow(std::inner_product(x.begin(), x.end(), y.begin(), 0.0),
                  kernel.local == LocalKernel::kLinear ? 1 : kernel.degree);
}

double plain_kernel(const Kernel& kernel, const Matrix& x, const Matrix& y, double sigma) {
  const auto one_way = [&](const Matrix& from, const Matrix& to) {
    double sum = 0;
    for (std::size_t i = 0; i < from.rows; ++i) {
      double best = -HUGE_VAL;
      for (std::size_t j = 0; j < to.rows; ++j) {
        if (kernel.kind == KernelKind::kMatching || i == j) {
          best = std::max(best, local_kernel(kernel, from.row(i), to.row(j), sigma));
        }
      }
      sum += best;
    }
    return kernel.raw ? sum : sum / static_cast<double>(from.rows);
  };
  if (kernel.kind == KernelKind::kIntermediate) return one_way(x, y);
  return (one_way(x, y) + one_way(y, x)) / (kernel.raw ? 1 : 2);
}

void expect_plain_values(const Kernel& kernel, const Sets& rows, const Sets& columns,
                         const std::vector<double>& sigmas) {
  std::vector<double> expected;
  for (const double sigma : sigmas) {
    for (const Matrix& x : rows) {
      for (const Matrix& y : columns) expected.push_back(plain_kernel(kernel, x, y, sigma));
    }
  }
  on_every_instruction_set([&] {
    const Matrix gram = gram_of(kernel, rows, columns, sigmas);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      ASSERT_NEAR(gram.values[i], expected[i], 1e-5 * std::max(1.0, std::abs(expected[i]))) << "entry " << i;
    }
  });
}

TEST(Kernels, MatchPlainLoopsAtSizesThatFillNoTile) {
  Random random(1);
  for (const KernelKind kind : {KernelKind::kIntermediate, KernelKind::kMatching}) {
    for (const std::size_t d : {1, 8, 19, 131}) {
      const bool im = kind == KernelKind::kIntermediate;
      Sets rows(im ? 13 : 3), columns(im ? 211 : 5);
      for (Sets* sets : {&rows, &columns}) {
        for (Matrix& set : *sets) set = random_matrix(im ? 29 : 1 + random.below(70), d, random, 1 / std::sqrt(d));
      }
      expect_plain_values({kind}, rows, columns, {0.9, 4, 2, 1, 0.5, 0.25, 0.125});
      expect_plain_values({kind, LocalKernel::kGaussian, 2, true}, rows, columns, {1});
      expect_plain_values({kind, LocalKernel::kLinear}, rows, columns, {1});
      for (const int degree : {2, 3}) expect_plain_values({kind, LocalKernel::kPolynomial, degree}, rows, columns, {1});
    }
  }
}

TEST(Kernels, AnEntryDependsOnItsTwoImagesAlone) {
  Random random(2);
  Sets sets(61);
  for (Matrix& set : sets) set = random_matrix(40, 7, random);
  for (const KernelKind kind : {KernelKind::kIntermediate, KernelKind::kMatching}) {
    const Matrix gram = gram_of({kind}, sets, sets, {1});
    EXPECT_EQ(gram.at(60)[7], gram.at(7)[60]);
    EXPECT_EQ(gram.at(60)[7], gram_of({kind}, {sets[60]}, {sets[7]}, {1}).values[0]);
  }
}

TEST(KernelParts, ASlopeLeadsFromTheValueAtRightAnglesToTheValue) {
  constexpr double kSigma = 1.5;
  const std::array<float, 3> x{1, 2, -2.5F}, y{3, -1, -5}, at_right_angles{-std::sqrt(8.0F), std::sqrt(2.0F), -5};
  for (const LocalKernel local : {LocalKernel::kGaussian, LocalKernel::kLinear, LocalKernel::kPolynomial}) {
    KernelParts parts({.local = local}, kSigma, 2, x);
    const double base = parts.against(at_right_angles)[0], slope = parts.slope_against(y);
    EXPECT_NEAR(base + slope * (1 * 3 + 2 * -1), parts.against(y)[0], 1e-6);
  }
}

TEST(KernelParts, AddUpToTheKernelAndAreLargestWhereTheImagesAgree) {
  constexpr std::size_t kPoints = 23, kDimension = 9, kShared = 5;
  constexpr double kSigma = 0.6;
  Random random(7);
  const Matrix x = random_matrix(kPoints, kDimension, random);
  Matrix y = random_matrix(kPoints, kDimension, random);
  std::copy_n(x.at(kShared), kDimension, y.at(kShared));
  std::vector<float> first(encoding_size(kPoints, kDimension)), second(first.size());
  write_encoding(x, first);
  write_encoding(y, second);
  for (const KernelKind kind : {KernelKind::kIntermediate, KernelKind::kMatching}) {
    for (const LocalKernel local : {LocalKernel::kGaussian, LocalKernel::kLinear, LocalKernel::kPolynomial}) {
      for (const bool raw : {false, true}) {
        const Kernel kernel{kind, local, 3, raw};
        KernelParts splitter(kernel, kSigma, kDimension, first);
        const auto parts = splitter.against(second);
        const double expected = plain_kernel(kernel, x, y, kSigma);
        EXPECT_NEAR(std::accumulate(parts.begin(), parts.end(), 0.0), expected, 1e-4 * std::abs(expected));
        if (local != LocalKernel::kGaussian) continue;
        EXPECT_EQ(std::max_element(parts.begin(), parts.end()) - parts.begin(), kShared);
      }
    }
  }
}

TEST(Selection, MatchesSortingByDistance) {
  Random random(3);
  for (const auto& [points, neighbors] : {std::pair(1UL, 1UL), {3, 5}, {53, 1}, {301, 5}, {700, 12}}) {
    for (const std::size_t d : {3, 19}) {
      const Matrix set = random_matrix(points, d, random), centers = random_matrix(67, d, random);
      const std::size_t k = std::min(points, neighbors);
      on_every_instruction_set([&, wanted = neighbors] {
        const Matrix selected = selections_of({set}, centers, wanted)[0];
        for (std::size_t c = 0; c < centers.rows; ++c) {
          Indices order = first_indices(set.rows);
          std::sort(order.begin(), order.end(), [&](auto a, auto b) {
            return exact_squared_distance(set.row(a), centers.row(c)) <
                   exact_squared_distance(set.row(b), centers.row(c));
          });
          for (std::size_t i = 0; i < d; ++i) {
            double mean = 0;
            for (std::size_t n = 0; n < k; ++n) mean += set.at(order[n])[i] / static_cast<double>(k);
            ASSERT_NEAR(selected.at(c)[i], mean, 1e-6);
          }
        }
      });
    }
  }
}

TEST(Selection, TiesGoToTheEarlierRowButNeverBeatANearerOne) {
  on_every_instruction_set([] {
    std::vector<std::uint32_t> rows;
    Selector(matrix_of(1, {0}), 3).nearest(matrix_of(1, {2, -2, 2, 2, 1}), rows);
    std::sort(rows.begin(), rows.end());
    EXPECT_EQ(rows, (std::vector<std::uint32_t>{0, 1, 4}));
  });
}

TEST(Selection, OfALargeSetInPiecesFindsTheNearestOfAll) {
  Random random(3);
  const Matrix set = random_matrix(30'000, 3, random), centers = random_matrix(700, 3, random);
  std::vector<std::uint32_t> rows;
  Selector(centers, 2).nearest(set, rows);
  for (std::size_t c = 0; c < centers.rows; c += 50) {
    std::vector<double> all(set.rows);
    for (std::size_t r = 0; r < set.rows; ++r) all[r] = exact_squared_distance(set.row(r), centers.row(c));
    const double found = all[rows[2 * c]] + all[rows[2 * c + 1]];
    std::partial_sort(all.begin(), all.begin() + 2, all.end());
    EXPECT_NEAR(found, all[0] + all[1], 1e-5);
  }
}

// v1 and v2 both pair (x1, y1); v3 pairs (x2, y2); v4 pairs (x3, y3), although x4 lies nearer to y3.
TEST(Kernels, PairAsInFigureTwoOfThePaper) {
  const Matrix centers = matrix_of(2, {0, 0, 1, 0, 5, 0, 9, 0});
  const Matrix x = matrix_of(2, {0.5, 0.5, 5, 1, 9, 1, 11, -1}), y = matrix_of(2, {0.5, -0.5, 5, -1, 10.5, -1});
  const Matrix without_x4 = matrix_of(2, {0.5, 0.5, 5, 1, 9, 1});
  const Sets selected = selections_of({x, y, without_x4}, centers, 1);
  const Matrix gram = gram_of({.raw = true}, selected, selected, {1});
  EXPECT_NEAR(gram.at(0)[1], 2 * std::exp(-1 / 2.0) + std::exp(-4 / 2.0) + std::exp(-6.25 / 2), 1e-5);
  EXPECT_EQ(gram.at(2)[1], gram.at(0)[1]);
}

TEST(Kernels, TheMatchingKernelHasANegativeEigenvalue) {
  // With the points far apart, K = [1 0 3/4; 0 1 3/4; 3/4 3/4 1].
  const Sets sets{matrix_of(1, {0}), matrix_of(1, {10}), matrix_of(1, {0, 10})};
  EXPECT_NEAR(smallest_eigenvalue(gram_of({KernelKind::kMatching}, sets, sets, {1})), 1 - 0.75 * std::sqrt(2.0), 1e-5);
}

TEST(Kernels, TheIntermediateKernelNeverHasOne) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed) {
    Random random(seed);
    const std::size_t d = 1 + random.below(6);
    const Matrix centers = random_matrix(1 + random.below(12), d, random);
    Sets sets(2 + random.below(40));
    for (Matrix& set : sets) set = random_matrix(1 + random.below(9), d, random);
    sets = selections_of(sets, centers, 1 + random.below(3));
    const Kernel kernel{.local = static_cast<LocalKernel>(random.below(3))};
    RC_ASSERT(smallest_eigenvalue(gram_of(kernel, sets, sets, {random.uniform(0.3, 3)})) > -5e-5);
  }));
}

// Equation 5 on the unit box, against the areas in which the two sets' Voronoi cells meet.
void expect_convergence(const Matrix& x, const Matrix& y, const std::vector<double>& areas) {
  double exact = 0;
  for (std::size_t i = 0; i < areas.size(); ++i) {
    exact += areas[i] * local_kernel({}, x.row(i / y.rows), y.row(i % y.rows), 0.3);
  }
  const std::vector<double> low(x.columns, 0), high(x.columns, 1);
  for (const std::size_t count : {64, 1024, 16384}) {
    const Sets selected = selections_of({x, y}, uniform_centers(low, high, count, 0), 1);
    EXPECT_NEAR(gram_of({}, selected, selected, {0.3}).at(0)[1], exact, 0.5 * std::pow(count, -0.7))
        << count << " centers";
  }
}

TEST(UniformCenters, ConvergeToVoronoiLengths) {
  // x's cells part at 0.3 and 0.7, and y's at 0.55.
  expect_convergence(matrix_of(1, {0.1F, 0.5F, 0.9F}), matrix_of(1, {0.3F, 0.8F}), {0.3, 0, 0.25, 0.15, 0, 0.3});
}

TEST(UniformCenters, ConvergeToVoronoiAreas) {
  // x's cells part at the line u = 0.4, and y's at the diagonal u = v.
  expect_convergence(matrix_of(2, {0.1F, 0.7F, 0.7F, 0.7F}), matrix_of(2, {0.2F, 0.6F, 0.6F, 0.2F}),
                     {0.32, 0.08, 0.18, 0.42});
}

TEST(MatchedDistance, IsTheRootMeanSquareOverAllPairs) {
  const std::vector<float> a{0, 0, 1, -0.5}, b{4, -8, 1, -0.5};  // two centers in one dimension
  MatchedDistance distance(KernelKind::kIntermediate, 1, {});
  distance.add(Encodings{a});
  EXPECT_EQ(distance.value(), 1);
  distance.add(Encodings{b});
  EXPECT_NEAR(distance.value(), std::sqrt(16.0 * 2 / 8), 1e-9);
}

TEST(Multiply, MatchesAPlainLoop) {
  Random random(4);
  const std::vector<std::array<std::size_t, 3>> shapes{{1, 1, 1},     {7, 131, 53},  {101, 20, 10}, {13, 300, 96},
                                                       {50, 136, 96}, {50, 137, 53}, {13, 264, 48}};
  for (const auto& [m, k, n] : shapes) {
    const Matrix left = random_matrix(m, k, random), right = random_matrix(k, n, random);
    on_every_instruction_set([&] {
      Matrix out;
      multiply(left, right, out);
      for (std::size_t i = 0; i < out.values.size(); ++i) {
        double sum = 0;
        for (std::size_t j = 0; j < right.rows; ++j) {
          sum += double{left.at(i / out.columns)[j]} * right.at(j)[i % out.columns];
        }
        ASSERT_NEAR(out.values[i], sum, 2e-5);
      }
    });
  }
}

TEST(Rounding, RestoresEachValueClosely) {
  Random random(9);
  for (const KernelKind kind : {KernelKind::kIntermediate, KernelKind::kMatching}) {
    for (const std::size_t d : {1, 8, 15, 16, 50}) {
      constexpr std::size_t kVectors = 5;
      const std::size_t width = d + 1;
      Matrix storage(30, encoding_size(kVectors, d));
      Encodings encodings;
      for (std::size_t i = 0; i < storage.rows; ++i) {
        write_encoding(random_matrix(kVectors, d, random), storage.row(i));
        encodings.emplace_back(storage.row(i));
      }
      const ValueScales scales = scales_of(kind, encodings, d);
      std::vector<std::uint8_t> bytes(storage.columns);
      round_encoding(encodings[7], scales, d, bytes);
      on_every_instruction_set([&] {
        std::vector<float> out(bytes.size());
        restore_vectors(std::span(bytes).subspan(width), width, scales, d, out.data());  // all but the first vector
        for (std::size_t v = 0; v + 1 < kVectors; ++v) {
          const auto vector = std::span(out).subspan(v * width, d);
          for (std::size_t k = 0; k < d; ++k) ASSERT_NEAR(vector[k], encodings[7][(v + 1) * width + k], 0.01);
          ASSERT_NEAR(out[v * width + d], -squared_norm(vector) / 2, 1e-5);
        }
      });
    }
  }
}

}  // namespace
}  // namespace imk
