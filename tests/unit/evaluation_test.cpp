#include <rapidcheck.h>

#include <algorithm>
#include <map>

#include "pipeline/evaluation/folds.hpp"
#include "pipeline/evaluation/metrics.hpp"
#include "tests/unit/support.hpp"

namespace imk {
namespace {

struct Images {
  explicit Images(Random& random) {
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
    const Images images(random);
    const auto folds = stratified_folds(images.labels, images.contents, 4, seed);
    std::map<int, std::array<int, 4>> counts;
    for (std::size_t i = 0; i < folds.size(); ++i) ++counts[images.labels[i]].at(folds[i]);
    for (const auto& row : counts) {
      RC_ASSERT(*std::max_element(row.second.begin(), row.second.end()) -
                    *std::min_element(row.second.begin(), row.second.end()) <=
                1);
    }
  }));
}

TEST(Folds, NeverSplitAGroupOrTwoCopies) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed) {
    Random random(seed);
    Images images(random);
    std::vector<std::uint64_t> groups(images.labels.size());
    for (auto& group : groups) group = random.below(40);
    for (int copy = 0; copy < 5; ++copy) images.contents[random.below(20)] = images.contents[random.below(20)];
    const auto folds = stratified_folds(images.labels, units_of(groups, images.contents), 3, seed);
    for (std::size_t i = 0; i < folds.size(); ++i) {
      for (std::size_t j = 0; j < i; ++j) {
        if ((groups[i] != 0 && groups[i] == groups[j]) || images.contents[i] == images.contents[j]) {
          RC_ASSERT(folds[i] == folds[j]);
        }
      }
    }
  }));
}

TEST(Samples, AreNestedAndInProportion) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed) {
    Random random(seed);
    const Images images(random);
    const Indices small = stratified_sample(images.labels, images.contents, 9, 1, seed);
    const Indices large = stratified_sample(images.labels, images.contents, 19, 1, seed);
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
  EXPECT_DOUBLE_EQ(error_rate(decisions.values, {0, 1, 0, 1}, 0), 0.5);
  EXPECT_DOUBLE_EQ(average_precision(decisions.values, {0, 1, 0, 1}, 0), (1 + 2.0 / 3) / 2);
  EXPECT_DOUBLE_EQ(average_precision(matrix_of(1, {0, 0, 0, 0}).values, {0, 1, 1, 1}, 0), 0.25);
}

}  // namespace
}  // namespace imk
