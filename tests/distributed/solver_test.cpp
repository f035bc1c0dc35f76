// The solvers, on rows that are made here. It runs alone and under mpirun, so no test uses ASSERT before a collective.
#include "pipeline/training/solvers/solver.hpp"

#include "pipeline/gram/decide.hpp"
#include "pipeline/options/config.hpp"
#include "pipeline/training/calibration/calibration_set.hpp"
#include "tests/distributed/ranks.hpp"
#include "tests/unit/support.hpp"

namespace imk {
namespace {

constexpr std::size_t kImages = 900, kDimension = 3, kPoints = 4, kCenters = 2, kImagesPerShard = 100;
constexpr double kRoom = 1 << 30;

Options one_thread() {
  Config config = default_config(/*sweep=*/false);
  config.apply({{"threads", "1"}, {"neighbors", "1"}}, "");
  return parse_options(config.settings);
}

// Sets of points around a place that each class has for itself, with all that a solver needs to see them.
class Problem {
 public:
  Problem(std::size_t classes, double cost)
      : options_(one_thread()),
        job_(*test_world, options_),
        run_(shared_folder()),
        shards_(job_, run_.features(), Describer(options_, {.imported_dimension = kDimension}, {}), ShardCheck::kHeads,
                [](const io::InputTable& /*inputs*/, std::size_t /*row*/) { return true; }),
        dataset_(drawn(classes)),
        workspace_{job_, run_, entries_,
                   FeatureStore(job_, shards_, job_.world.block(dataset_.size()).of(dataset_.contents)), dataset_},
        journal_(job_, run_.checkpoints()),
        source_(workspace_, encoder(), io::Key(), journal_),
        cost_(cost),
        gram_(source_.gram(train_, terms_).matrix(only_layer())) {}

  // These are collective. Only the first rank's result counts.
  Solution solve(const Plan& plan, const std::vector<Svm>& starts = {}, bool cost_is_open = false) {
    const TrainingRows rows(source_, train_, single_layer_kernel(terms_));
    const Indices validation = draw_calibration_set(workspace_, train_, /*seed=*/0);
    Solution svms = plan.solver().solve(rows, {.plan = plan,
                                               .classes = first_indices(dataset_.classes.size()),
                                               .cost = cost_,
                                               .cost_is_open = cost_is_open,
                                               .starts = starts,
                                               .calibration_set = validation});
    journal_.discard();
    return svms;
  }
  SvmSet solve(const std::string& solver) { return solve(Plan{.solver_name = solver, .solver_room = kRoom}); }

  // The rest is for the first rank.
  [[nodiscard]] double decision(const Svm& svm, std::size_t image) const {
    double sum = svm.bias;
    for (std::size_t s = 0; s < svm.support.size(); ++s) sum += svm.coefficients[s] * gram_.at(image)[svm.support[s]];
    return sum;
  }

  // The most by which an image's margin breaks the optimality conditions.
  [[nodiscard]] double violation(const SvmSet& svms) const {
    double worst = 0;
    for (std::size_t c = 0; c < svms.classes.size(); ++c) {
      const Svm svm = svms.svm(c);
      std::vector<double> sizes(kImages);
      for (std::size_t s = 0; s < svm.support.size(); ++s)
        sizes[svm.support[s]] = sign(svm.support[s], c) * svm.coefficients[s];
      for (std::size_t image = 0; image < kImages; ++image) {
        const double margin = sign(image, c) * decision(svm, image);
        if (sizes[image] < 0 || sizes[image] > static_cast<float>(cost_)) return HUGE_VAL;
        if (sizes[image] < static_cast<float>(cost_)) worst = std::max(worst, 1 - margin);
        if (sizes[image] > 0) worst = std::max(worst, margin - 1);
      }
    }
    return worst;
  }

  // Collective. The share of images on which the first class's SVMs of two solutions have the same sign.
  double agreement(const SvmSet& first, const SvmSet& second) {
    const Matrix ones = decide(source_, train_, train_, terms_, first).local;
    const Matrix others = decide(source_, train_, train_, terms_, second).local;
    std::size_t agreed = 0;
    for (std::size_t r = 0; r < ones.rows; ++r) agreed += ones.at(r)[0] * others.at(r)[0] > 0 ? 1 : 0;
    return static_cast<double>(job_.world.allreduce_sum(agreed)) / kImages;
  }

 private:
  [[nodiscard]] double sign(std::size_t image, std::size_t label) const {
    return dataset_.labels.has(image, label) ? 1 : -1;
  }

  io::Path shared_folder() {
    std::string path = own_folder_ / "run";
    job_.world.broadcast(path);
    return path;
  }

  Dataset drawn(std::size_t classes) {
    Random random(1);
    const Matrix places = random_matrix(classes, kDimension, random);
    Dataset dataset{.classes = std::vector<std::string>(classes), .labels = Targets::none_yet(/*exclusive=*/true)};
    Contents contents;
    std::vector<ShardSummary> written;
    for (const Range images : runs_of(kImages, kImagesPerShard)) {
      io::Shard shard = shards_.describer().empty_shard();
      Description description;
      for (std::size_t image = images.first; image < images.last; ++image) {
        Matrix points = random_matrix(kPoints, kDimension, random);
        for (std::size_t i = 0; i < points.values.size(); ++i)
          points.values[i] += places.at(image % classes)[i % kDimension];
        shards_.describer().describe(io::SetInMemory(points.values, kDimension), description);
        append_image(shard, image + 1, description);
        contents.push_back(image + 1);
        dataset.labels.add(std::vector{static_cast<int>(image % classes)});
      }
      if (test_world->is_root()) written.push_back(shards_.write(shard));
    }
    shards_.add(written);
    dataset.contents = dataset.units = Shared<std::uint64_t>(contents);
    return dataset;
  }

  Encoder encoder() {
    Random random(2);
    const Normalization identity{.mean = std::vector(kDimension, 0.0F),
                                 .projection = matrix_of(kDimension, std::vector(kDimension, 1.0F))};
    return {options_,
            shards_.describer().types(),
            {{.normalization = identity, .centers = random_matrix(kCenters, kDimension, random)}}};
  }

  const Indices train_ = first_indices(kImages);
  const KernelTerms terms_{{.feature = 0, .sigmas = {1}}};
  Options options_;
  Job job_;
  TemporaryFolder own_folder_;
  io::RunDirectory run_;
  io::Entries entries_;
  ShardInventory shards_;
  Dataset dataset_;
  Workspace workspace_;
  Journal journal_;
  KernelSource source_;
  double cost_;
  Matrix gram_;
};

constexpr double kTolerance = 2e-3;  // libsvm's own, and the rounding of coefficients to single precision

TEST(ExactSolvers, MeetTheOptimalityConditions) {
  for (const auto& [classes, cost] : {std::pair(3, 10.0), {2, 0.01}, {4, 100.0}, {60, 3.0}}) {
    Problem problem(classes, cost);
    for (const char* solver : {"gathered", "distributed"}) {
      const SvmSet svms = problem.solve(solver);
      if (!test_world->is_root()) continue;
      EXPECT_TRUE(svms.converged && svms.classes.size() == static_cast<std::size_t>(classes));
      EXPECT_LT(problem.violation(svms), kTolerance) << solver << ", " << classes << " classes";
    }
  }
}

TEST(DistributedSolver, GivesTheSameBytesWithAnyRoomForACache) {
  for (const std::size_t classes : {2, 3, 60}) {  // the last advance together, and the others take turns
    Problem problem(classes, /*cost=*/10);
    const SvmSet roomy = problem.solve("distributed");
    for (const double room : {0.0, 1e6}) {
      const SvmSet cramped = problem.solve(Plan{.solver_name = "distributed", .solver_room = room});
      EXPECT_EQ(roomy.coefficients.values, cramped.coefficients.values);
      EXPECT_EQ(roomy.biases, cramped.biases);
    }
  }
}

TEST(DistributedSolver, EndsAtTheOptimumFromAnotherProblemsSolution) {
  const SvmSet other = Problem(/*classes=*/3, /*cost=*/100).solve("gathered");
  std::vector<Svm> starts;
  for (std::size_t c = 0; c < other.classes.size(); ++c) starts.push_back(other.svm(c));
  Bytes packed = pack(starts);
  test_world->broadcast(packed);

  Problem problem(/*classes=*/3, /*cost=*/10);
  const SvmSet svms =
      problem.solve(Plan{.solver_name = "distributed", .solver_room = kRoom}, unpack<std::vector<Svm>>(packed));
  if (!test_world->is_root()) return;
  EXPECT_GT(problem.violation(other), 1);
  EXPECT_LT(problem.violation(svms), kTolerance);
}

TEST(NystromSolver, ComesCloserWithMoreLandmarks) {
  Problem problem(/*classes=*/3, /*cost=*/1);
  const SvmSet exact = problem.solve("gathered");
  const SvmSet few = problem.solve(Plan{.solver_name = "nystrom", .landmarks = 3});
  const SvmSet many = problem.solve(Plan{.solver_name = "nystrom", .landmarks = 200});
  EXPECT_EQ(many.support.size(), test_world->is_root() ? 200 : 0);
  const double with_few = problem.agreement(few, exact), with_many = problem.agreement(many, exact);
  EXPECT_GT(with_few, 0.9);  // which the selections give
  EXPECT_GT(with_many, std::max(0.95, with_few));
}

TEST(NystromSolver, TakesItsLandmarksFromTheExactSupport) {
  Problem problem(/*classes=*/2, /*cost=*/10);
  const Indices support = problem.solve("gathered").support;
  const Indices landmarks = problem.solve(Plan{.solver_name = "nystrom", .landmarks = 50}).support;
  if (!test_world->is_root()) return;
  Indices both;
  std::ranges::set_intersection(support, landmarks, std::back_inserter(both));
  EXPECT_GT(both.size(), 2 * landmarks.size() * support.size() / kImages) << support.size();  // twice that of chance
}

TEST(NystromSolver, LeavesAFarTooSmallCostOnlyIfItMay) {
  Problem problem(/*classes=*/20, /*cost=*/0.001);
  const Plan plan{.solver_name = "nystrom", .landmarks = 100, .tune_sample = kImages};
  EXPECT_EQ(problem.solve(plan).cost, 0.001);
  EXPECT_GT(problem.solve(plan, {}, /*cost_is_open=*/true).cost, 0.001);
}

}  // namespace
}  // namespace imk
