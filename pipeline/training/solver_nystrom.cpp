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

// More images than this change little of its solution.
constexpr std::size_t kSufficientImagesPerLandmark = 100;

// Of some rows. The solver numbers the problem's own classes from 0, and needs no others.
Targets labels_among(const Indices& classes, const Targets& labels, Range rows) {
  Targets own = Targets::none_yet(/*exclusive=*/false);
  for (std::size_t row = rows.first; row < rows.last; ++row) {
    std::vector<int> places;
    for (const std::size_t label : labels.of(row)) {
      if (std::ranges::binary_search(classes, label)) places.push_back(static_cast<int>(place_in(classes, label)));
    }
    own.add(places);
  }
  return own;
}

// What the rows against the landmarks take on a node.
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

  [[nodiscard]] Machines solve(TrainingRows& rows, const SvmProblem& problem) const override;
  [[nodiscard]] std::size_t sample_that_suffices(const Plan& plan) const override {
    return kSufficientImagesPerLandmark * plan.landmarks;
  }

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

Machines NystromSolver::solve(TrainingRows& rows, const SvmProblem& problem) const {
  const Indices support =
      rows.sample({.size = problem.plan.landmarks, .least_of_class = kLandmarksPerClass, .seed = problem.seed});
  NystromProblem primal{.images = rows.size(), .classes = problem.classes.size(), .cost = problem.cost};
  primal.landmark_gram = rows.gram(support);
  SpreadRows values = rows.against(support);
  primal.labels = labels_among(problem.classes, rows.labels(), {values.first, values.first + values.local.rows});
  primal.local = std::move(values.local);

  const auto iterate = [&](NystromState& state, const Reduction& sum, const std::function<void()>& after_step) {
    return solve_nystrom(primal, state, sum, after_step);
  };
  const io::Key what = revised(io::Key().with(problem.classes, problem.cost, support));
  const std::string title = fmt::format("Nystrom steps over {} landmarks", support.size());
  NystromSolution solution = rows.in_steps<NystromState>(what, title, kNystromSteps, iterate);

  const Indices sizes = rows.labels().counts(rows.class_names().size());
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
