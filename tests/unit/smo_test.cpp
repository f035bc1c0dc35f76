#include "pipeline/svm/smo/smo_state.hpp"
#include "tests/unit/svm_problems.hpp"

namespace imk {
namespace {

// Batched SMO on a whole matrix, whose size is a multiple of kMaxLanes, at each of the costs in turn.
Svm solve_in_rounds(const Matrix& gram, const std::vector<int>& labels, const std::vector<SideCosts>& ladder,
                    const Svm& start = {}, std::size_t* rounds = nullptr) {
  std::vector<std::int8_t> signs;
  std::vector<Row> numbers;
  for (const int label : labels) {
    signs.push_back(label == 1 ? 1 : -1);
    numbers.push_back(static_cast<Row>(numbers.size()));
  }
  SmoRows rows(signs, OutputScale(gram.rows, std::max(ladder.back().positive, ladder.back().negative), 1));
  SmoState state(gram.rows, /*shrinks=*/true);
  const auto take = [&](const std::vector<Change>& changes) {
    std::vector<ColumnChange> columns;
    for (const Change& change : changes) {
      rows.set_coefficient(change.row, change.after);
      columns.push_back({gram.at(change.row), change.before, change.after});
    }
    rows.apply(columns, {0, gram.rows});
  };
  const auto start_at = [&](const SideCosts& costs) {
    rows.raise_costs(costs);
    state.start(costs);
  };
  start_at(ladder[0]);
  take(state.start_from(start));
  for (std::size_t rung = 0;;) {
    const std::vector<Row> members = state.choose(rows.nominate(numbers, state.call()));
    if (state.finished()) {
      if (++rung == ladder.size()) return state.svm();
      start_at(ladder[rung]);
    }
    if (members.empty()) {
      rows.unshrink_all();
      continue;
    }
    Matrix kernel(members.size(), round_up(members.size(), kMaxLanes));
    SmoBlock block;
    for (std::size_t i = 0; i < members.size(); ++i) {
      for (std::size_t j = 0; j < members.size(); ++j) kernel.at(i)[j] = gram.at(members[i])[members[j]];
      block.kernel.push_back(kernel.at(i));
      block.signs.push_back(signs[members[i]]);
      block.residuals.push_back(rows.residual(members[i], state.call().level));
    }
    take(state.improve(members, block));
    if (rounds != nullptr) ++*rounds;
  }
}

TEST(BatchedSmo, MeetsTheOptimalityConditionsAndAgreesWithLibsvm) {
  Random random(2);
  const Matrix points = random_matrix(1600, 3, random);
  const auto labels = ring_labels(points, random);
  const Stored stored(gaussian_gram(points));
  for (const double cost : {0.01, 1.0, 1000.0}) {
    const Svm theirs = stored.train(labels, 1, cost);
    on_every_instruction_set([&] {
      const Svm ours = solve_in_rounds(gaussian_gram(points), labels, {{cost, cost}});
      EXPECT_EQ(ours.outcome, Outcome::kConverged);
      std::vector<double> sizes(points.rows);
      double sum = 0;
      for (std::size_t i = 0; i < ours.support.size(); ++i) {
        sizes[ours.support[i]] = (labels[ours.support[i]] == 1 ? 1 : -1) * ours.coefficients[i];
        sum += ours.coefficients[i];
      }
      EXPECT_NEAR(sum, 0, 1e-9 * cost);
      for (std::size_t r = 0; r < points.rows; ++r) {
        const double margin = (labels[r] == 1 ? 1 : -1) * stored.decision(ours, r);
        ASSERT_TRUE(sizes[r] >= 0 && sizes[r] <= cost);
        ASSERT_TRUE(sizes[r] == cost || margin > 1 - 1e-3) << r << " at cost " << cost;
        ASSERT_TRUE(sizes[r] == 0 || margin < 1 + 1e-3) << r << " at cost " << cost;
        if (cost > 1) continue;  // beyond that, libsvm's own tolerance leaves values far from the margin loose
        ASSERT_NEAR(stored.decision(ours, r), stored.decision(theirs, r), 1e-2);
      }
    });
  }
}

TEST(BatchedSmo, AStartChangesTheRoundsAndNotTheSolution) {
  Random random(4);
  const Matrix points = random_matrix(1600, 3, random), gram = gaussian_gram(points);
  const auto labels = ring_labels(points, random);
  const Stored stored(gram);
  std::size_t cold_rounds = 0, warm_rounds = 0;
  const Svm cold = solve_in_rounds(gram, labels, {{1, 1}}, {}, &cold_rounds);
  const Svm of_fewer = stored.train({labels.begin(), labels.begin() + 1590}, 1, 1);
  const Svm too_large = stored.train({labels.begin(), labels.begin() + 1590}, 1, 100);
  for (const Svm& warm : {solve_in_rounds(gram, labels, {{1, 1}}, of_fewer, &warm_rounds),
                          solve_in_rounds(gram, labels, {{1, 1}}, too_large)}) {
    for (std::size_t r = 0; r < points.rows; ++r) {
      ASSERT_NEAR(stored.decision(warm, r), stored.decision(cold, r), 1e-2);
    }
  }
  EXPECT_LT(warm_rounds, cold_rounds);
}

TEST(BatchedSmo, AClassWithoutImagesIsAbsent) {
  const Matrix gram(kMaxLanes, kMaxLanes);
  EXPECT_EQ(solve_in_rounds(gram, std::vector(kMaxLanes, 0), {{1, 1}}).bias, kAbsentClass);
  EXPECT_EQ(solve_in_rounds(gram, std::vector(kMaxLanes, 1), {{1, 1}}).bias, 1);
}

TEST(ExactOutputs, DependOnTheCoefficientsAlone) {
  Random random(3);
  const Matrix columns = random_matrix(37, 4 * kMaxLanes, random);
  constexpr double kCost = 30;
  const OutputScale scale(columns.rows, kCost, 1);
  std::vector<ColumnChange> direct, detour;
  for (std::size_t c = 0; c < columns.rows; ++c) {
    const double halfway = random.uniform(-kCost, kCost), last = random.uniform(-kCost, kCost);
    direct.push_back({columns.at(c), 0, last});
    detour.insert(detour.begin(), {columns.at(c), halfway, last});
    detour.push_back({columns.at(c), 0, halfway});
  }
  on_every_instruction_set([&] {
    std::vector<std::int64_t> one(columns.columns), other(columns.columns);
    scale.apply(direct, {0, columns.columns}, one.data());
    scale.apply(detour, {0, kMaxLanes}, other.data());
    scale.apply(detour, {kMaxLanes, columns.columns}, other.data());
    EXPECT_EQ(one, other);
    for (std::size_t r = 0; r < columns.columns; ++r) {
      double sum = 0;
      for (const ColumnChange& change : direct) sum += change.after * change.column[r];
      EXPECT_NEAR(scale.value(one[r]), sum, 1e-10);
    }
  });
}

TEST(SideCosts, RaiseOnlyTheSmallerSideAndOnlyUpToTheRareCost) {
  const SideCosts even = SideCosts::of(0.1, 3, {.positive = 10, .negative = 100});
  EXPECT_DOUBLE_EQ(even.positive, 0.9);
  EXPECT_EQ(even.negative, 0.1);
  EXPECT_DOUBLE_EQ(even.prior_correction(), -std::log(3));
  EXPECT_EQ(SideCosts::of(1, 3, {.positive = 100, .negative = 10}).negative, 3);
  for (const SideCosts& plain : {SideCosts::of(3, 3, {10, 100}), SideCosts::of(HUGE_VAL, 3, {10, 100}),
                                 SideCosts::of(1, 3, {50, 52}), SideCosts::of(1, 3, {0, 100})}) {
    EXPECT_EQ(plain.positive, plain.negative);
    EXPECT_EQ(plain.prior_correction(), 0);
  }
}

TEST(BatchedSmo, AgreesWithLibsvmWhileOneSidesCostRisesAndTheOthersStays) {
  constexpr double kRareCost = 2;
  Random random(7);
  const Matrix points = random_matrix(800, 3, random);
  const auto labels = ring_labels(points, random);
  const auto positives = static_cast<std::size_t>(std::ranges::count(labels, 1));
  const Stored stored(gaussian_gram(points));
  std::vector<SideCosts> ladder;
  for (const double cost : {0.1, 0.6, 1.0, 4.0}) {
    ladder.push_back(SideCosts::of(cost, kRareCost, {positives, labels.size() - positives}));
    const Svm ours = solve_in_rounds(gaussian_gram(points), labels, ladder);
    const Svm theirs = stored.train(labels, 1, cost, kRareCost);
    EXPECT_EQ(ours.outcome, Outcome::kConverged);
    EXPECT_EQ(std::ranges::max(ours.coefficients), ladder.back().positive);
    EXPECT_EQ(std::ranges::min(ours.coefficients), -cost);
    for (std::size_t r = 0; r < points.rows; ++r)
      ASSERT_NEAR(stored.decision(ours, r), stored.decision(theirs, r), 1e-2);
  }
  EXPECT_EQ(ladder[1].positive, ladder[2].positive);
}

TEST(BatchedSmo, RowsFarOnTheSafeSideSleepAndAreWokenBeforeTheVerdict) {
  const std::vector<Row> numbers{0, 1, 2};
  SmoRows rows({1, -1, -1}, OutputScale(numbers.size(), 1, 1));
  std::vector<float> column(kMaxLanes);
  std::ranges::copy(std::array{1.0F, -1.0F, -3.0F}, column.begin());  // the margins are 1, 1 and 3
  rows.apply(std::array{ColumnChange{column.data(), 0, 1}}, {0, kMaxLanes});
  EXPECT_TRUE(rows.nominate(numbers, {.wanted = 2, .shrink_beyond = 2.5}).shrunk_rows.empty());
  const Nominees nominees = rows.nominate(numbers, {.wanted = 2, .shrink_beyond = 1.5});
  EXPECT_EQ(nominees.shrunk_rows, std::vector<Row>{2});
  EXPECT_EQ(rows.active_places(), (Indices{0, 1}));

  SmoState state(numbers.size(), /*shrinks=*/true);
  state.start({});
  EXPECT_TRUE(state.choose(nominees).empty() && !state.finished());
  rows.unshrink_all();
  EXPECT_TRUE(state.choose(rows.nominate(numbers, state.call())).empty() && state.finished());
}

TEST(Nominees, DoNotDependOnHowRowsAreDivided) {
  constexpr std::size_t kRows = 400, kWanted = 7;
  const auto chosen = [](std::size_t part_size, double level) {
    Nominees all;
    for (const Range part : runs_of(kRows, part_size)) {
      std::vector<Row> numbers;
      std::vector<std::int8_t> signs;
      for (std::size_t row = part.last; row-- > part.first;) {
        numbers.push_back(static_cast<Row>(row));
        signs.push_back(row % 3 == 0 ? 1 : -1);
      }
      all.add(SmoRows(signs, OutputScale(kRows, 1, 1)).nominate(numbers, {level, kWanted}));
    }
    all.trim(kWanted);
    all.sort();
    std::vector<Row> rows;
    for (const Candidate& candidate : all.rising) rows.push_back(candidate.row);
    return rows;
  };
  for (const std::size_t part_size : {1, 13, 400}) {
    EXPECT_EQ(chosen(part_size, 0), (std::vector<Row>{0, 3, 6, 9, 12, 15, 18}));  // all tie
    EXPECT_EQ(chosen(part_size, 2), std::vector<Row>{0});                         // none pulls
  }
}

}  // namespace
}  // namespace imk
