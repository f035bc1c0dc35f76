// Approximate: kernel rows against landmarks, spread over the ranks.
#include <fmt/format.h>

#include <algorithm>

#include "pipeline/runtime/progress.hpp"
#include "pipeline/runtime/row_router.hpp"
#include "pipeline/svm/nystrom.hpp"
#include "pipeline/training/solver.hpp"

namespace imk {
namespace {

constexpr std::size_t kLandmarksPerClass = 10;  // at least, where there is room
constexpr double kUsualLandmarks = 4000;

// Each training image against the landmarks, on the rank that owns its chunk.
void add_kernel_rows(BlockSource& source, const SvmProblem& problem, const Indices& landmarks, NystromProblem& to) {
  const Encoded items = source.gather(landmarks, features_of(problem.terms));
  RowRouter router(source.job().world, problem.train.size(), landmarks.size());
  const auto compute = [&](const Encoded& batch) {
    const auto values = source.encoder().block(problem.terms, items, {0, items.size()}, batch, {0, batch.size()});
    Matrix rows(batch.size(), items.size());
    for (std::size_t r = 0; r < rows.rows; ++r) {
      for (std::size_t c = 0; c < rows.columns; ++c) rows.at(r)[c] = values[c * rows.rows + r];
    }
    return rows;
  };
  const auto route = [&](const Indices& positions, const Matrix& rows) {
    for (std::size_t r = 0; r < rows.rows; ++r) router.put(positions[r], rows.row(r));
  };
  source.stream(problem.train, problem.terms, source.key(landmarks, problem.terms).with("rows"), compute, route,
                [&] { router.deliver(); });
  to.local = std::move(router.local);
  // The solver numbers the problem's own classes from 0, and needs no others.
  to.labels = Targets::none_yet(/*exclusive=*/false);
  for (std::size_t i = router.range.first; i < router.range.last; ++i) {
    std::vector<int> own;
    for (const std::size_t label : problem.dataset.labels.of(problem.train[i])) {
      const std::size_t place = place_in(problem.classes, label);
      if (place < problem.classes.size() && problem.classes[place] == label) own.push_back(static_cast<int>(place));
    }
    to.labels.add(own);
  }
}

// What add_kernel_rows allocates on a node.
double kernel_row_bytes(const Workload& work, double landmarks) {
  constexpr double kCopiesInWave = 2;  // as sent and as received
  const double row = kFloatBytes * landmarks, own_rows = row * work.largest_train / work.nodes;
  const double wave = work.workers_per_node() * kTasksPerThreadInWave * largest_stream_batch(work) * row;
  const double in_transit = std::min(own_rows, work.journals() + kCopiesInWave * wave);
  return landmarks * work.item_bytes() + own_rows + in_transit;
}

class NystromSolver : public Solver {
 public:
  NystromSolver()
      : Solver({.name = "nystrom", .number = 3, .most_images = HUGE_VAL, .exact = false, .hard_margins = false}) {}

  [[nodiscard]] Machines solve(BlockSource& source, const SvmProblem& problem) const override;

  void complete(const Workload& work, Plan& plan) const override {
    const double usual = std::min(work.largest_train, std::max(kUsualLandmarks, kLandmarksPerClass * work.classes));
    plan.landmarks = work.options.landmarks > 0 ? work.options.landmarks : whole(usual);
  }

  [[nodiscard]] Memory memory(const Workload& work, const Plan& plan) const override {
    const double landmarks = likely_support(work, plan, work.largest_train);
    return {.least = kernel_row_bytes(work, landmarks) + work.ranks_per_node * nystrom_bytes(landmarks, work.classes),
            .shared = kept_items(work, plan)};
  }

  [[nodiscard]] double checkpoint_disk(const Workload& work, const Plan& plan) const override {
    return kFloatBytes * work.largest_train * likely_support(work, plan, work.largest_train);
  }

  [[nodiscard]] double likely_support(const Workload& /*work*/, const Plan& plan, double train) const override {
    return std::min(train, static_cast<double>(plan.landmarks));
  }

  void add_effort(const Workload& work, const Plan& plan, double train, const Speeds& speeds,
                  Effort& effort) const override {
    // In seconds, from runs on real corpora.
    constexpr double kRoutedFloat = 40e-9, kStreamedFloat = 0.45e-9, kFactoringFlop = 0.12e-9;
    constexpr double kLikelySteps = 120, kProductsPerStep = 2, kTriangularSolvesPerStep = 4;
    const double m = likely_support(work, plan, train), sets = work.center_sets();
    effort.gram += (speeds.gram + sets * kRoutedFloat) * (train + m / 2) * m;
    const double entry_in_step = sets * kStreamedFloat + kProductsPerStep * work.classes * speeds.multiply;
    effort.spread_svm += kLikelySteps * train * m * entry_in_step;
    effort.serial_svm += kFactoringFlop * m * m * (sets * m + kTriangularSolvesPerStep * kLikelySteps * work.classes);
  }
};

Machines NystromSolver::solve(BlockSource& source, const SvmProblem& problem) const {
  Job& job = source.job();
  const auto timer = job.time("svm");
  const Targets labels = problem.labels();
  const Indices support = stratified_sample(labels.strata(), pick(problem.dataset.contents, problem.train),
                                            problem.plan.landmarks, kLandmarksPerClass, problem.seed);
  const Indices landmarks = pick(problem.train, support);
  NystromProblem primal{.images = labels.size(), .classes = problem.classes.size(), .cost = problem.cost};
  primal.landmark_gram = source.gram(landmarks, problem.terms).matrix(only_layer());
  source.drop_gram();
  job.share(primal.landmark_gram);
  add_kernel_rows(source, problem, landmarks, primal);

  const io::Key key = revised(source.key(problem.train, problem.terms).with(labels.flat(), problem.cost, support));
  NystromState state;
  source.journal().restore(key, state);
  Progress progress(job, "Nystrom steps", kNystromSteps);
  NystromSolution solution = solve_nystrom(primal, state, job.reduction(), [&] {
    progress.show(static_cast<std::int64_t>(state.steps));
    source.journal().save(key, state);
  });
  job.note(fmt::format("{}: {} Nystrom steps over {} landmarks", job.activity, state.steps, support.size()));
  const Indices sizes = labels.counts(problem.dataset.classes.size());
  for (std::size_t c = 0; c < problem.classes.size(); ++c) {
    if (sizes[problem.classes[c]] > 0) continue;
    std::fill_n(solution.coefficients.at(c), support.size(), 0.0F);
    solution.biases[c] = kAbsentClass;
  }
  return {problem.classes, support, Coefficients::of(solution.coefficients), std::move(solution.biases),
          solution.converged};
}

}  // namespace

std::unique_ptr<Solver> make_nystrom_solver() { return std::make_unique<NystromSolver>(); }

}  // namespace imk
