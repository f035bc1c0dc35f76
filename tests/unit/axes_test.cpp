#include <cmath>

#include "pipeline/arrays/multiply.hpp"
#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/cluster/probes.hpp"
#include "pipeline/cluster/selection_axes.hpp"
#include "pipeline/kernels/selection.hpp"
#include "tests/unit/support.hpp"

namespace imk {
namespace {

// Selections of 10 dimensions far from the origin. Dimensions 2 and 7 vary most, and only dimension 4 follows the
// class.
Matrix selections_with(Targets& labels) {
  Random random(1);
  Matrix selections = random_matrix(2000, 10, random);
  for (std::size_t image = 0; image < selections.rows; ++image) {
    labels.add(std::array{static_cast<int>(image % 2)});
    float* selection = selections.at(image);
    selection[0] += 50;
    selection[2] *= 4;
    selection[7] *= 3;
    selection[4] += image % 2 == 0 ? 1 : -1;
  }
  return selections;
}

// The squared length of a coordinate axis after its projection onto `axes`.
float kept_share(const Matrix& axes, std::size_t dimension) { return squared_norm(axes.row(dimension)); }

void expect_orthonormal(const Matrix& axes) {
  const Matrix products = scatter_of(axes);
  for (std::size_t i = 0; i < products.values.size(); ++i) {
    EXPECT_NEAR(products.values[i], i / products.columns == i % products.columns ? 1 : 0, 1e-3);
  }
}

TEST(CenterAxes, FollowTheVarianceOrTheClasses) {
  Targets labels;
  const Matrix selections = selections_with(labels);
  const Matrix by_variance = axes_by_variance(selections, 2), by_class = axes_by_class(selections, labels, 2);
  expect_orthonormal(by_variance);
  expect_orthonormal(by_class);
  EXPECT_GT(std::min(kept_share(by_variance, 2), kept_share(by_variance, 7)), 0.98);
  EXPECT_GT(std::min(kept_share(by_class, 4), kept_share(by_class, 2)), 0.98);
}

TEST(CenterAxes, AreOrthonormalWithFewerImagesThanAxes) {
  Random random(2);
  for (const std::size_t images : {0, 1, 3})
    expect_orthonormal(axes_by_variance(random_matrix(images, 130, random), 32));
}

TEST(CenterAxes, ProjectEachCentersSelectionOntoItsOwnAxes) {
  on_every_instruction_set([] {
    Random random(3);
    for (const std::size_t count : {1, 5, 16, 24}) {
      const Matrix selections = random_matrix(3, 30, random);
      CenterAxes axes;
      std::vector<Matrix> exact;
      for (std::size_t c = 0; c < selections.rows; ++c)
        axes.append(exact.emplace_back(random_matrix(30, count, random)));
      Matrix projected;
      axes.project(selections, projected);
      ASSERT_EQ(projected.values.size(), 3 * count);
      for (std::size_t i = 0; i < projected.values.size(); ++i) {
        const double expected = dot_product(selections.row(i / count), transpose_of(exact[i / count]).row(i % count));
        EXPECT_NEAR(projected.values[i], expected, 0.03);  // of rounding 30 values to steps of 1/127
      }
    }
  });
}

TEST(Probes, MeasureTheDistanceToTheNearestRowBesideAnOutlier) {
  on_every_instruction_set([] {
    Random random(4);
    for (const std::size_t dimension : {1, 17, 128}) {
      Matrix points = random_matrix(53, dimension, random), set = random_matrix(101, dimension, random);
      set.at(7)[0] = 1000;
      std::ranges::fill(points.row(9), 0.0F);
      const Matrix distances = Probes(points).distances_to(set);
      ASSERT_EQ(distances.rows, points.rows);
      for (std::size_t p = 0; p < points.rows; ++p) {
        double nearest = HUGE_VAL;
        for (std::size_t r = 0; r < set.rows; ++r)
          nearest = std::min(nearest, exact_squared_distance(points.row(p), set.row(r)));
        EXPECT_NEAR(distances.values[p], nearest, 1e-4 * static_cast<double>(dimension));
      }
    }
  });
}

}  // namespace
}  // namespace imk
