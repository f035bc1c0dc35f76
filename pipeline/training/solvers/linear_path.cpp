#include "pipeline/training/solvers/linear_path.hpp"

#include <fmt/format.h>

#include "io/text/text.hpp"
#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/runtime/progress.hpp"
#include "pipeline/svm/calibration/calibration.hpp"
#include "pipeline/svm/linear/linear_svms.hpp"

namespace imk {
namespace {

constexpr double kCostRatio = 4;
constexpr int kMostMoves = 3;
constexpr double kLeastGain = 0.005;  // the relative drop in held-out loss that justifies a move
constexpr double kSearchTolerance = 0.02, kFinalTolerance = 0.005;
// Rough SVMs have a small cost, so that they do not overfit the hard rows.
constexpr double kRoughTolerance = 0.25, kRoughCostShare = 0.1;
// The share of rows inside the margin that the preconditioner assumes.
constexpr double kInsideShare = 0.1;

// One solve: the rows `left_out` are not trained on, and the rows `evaluated` get decision values.
struct PathStep {
  double cost = 0, tolerance = 0;
  Images left_out, evaluated;
};

// A sequence of solves, each of which starts from an earlier solution.
class Path {
 public:
  Path(const TrainingRows& rows, const FeatureRows& features, const SvmProblem& problem)
      : rows_(rows),
        features_(features),
        problem_(problem),
        sample_(features.sample(Preconditioner::kSampleRows)),
        key_(features.key()) {}

  // The result's `held_out` has the values of `step.evaluated`. A checkpoint's key also hashes all earlier solves.
  LinearSolution solve(const PathStep& step, const LinearSolution& start) {
    const std::size_t columns = features_.map().columns();
    const LinearData data = features_.data(rows_.labels, step.left_out);
    const Preconditioner preconditioner(sample_, step.cost * kInsideShare * static_cast<double>(rows_.size()));
    LinearSolution solution{step.cost};
    Job& job = rows_.source.job();
    Journal& journal = rows_.source.journal();
    Progress progress(job, fmt::format("linear SVMs at C {:g}", step.cost), problem_.classes.size() * kLikelySweeps);
    for (const Range group : runs_of(problem_.classes.size(), classes_at_once(columns))) {
      const LinearProblem of_group{.data = data,
                                   .preconditioner = preconditioner,
                                   .classes = pick(problem_.classes, indices_in(group)),
                                   .cost = step.cost,
                                   .tolerance = step.tolerance};
      LinearState state{start.weights.rows > 0 ? rows_of(start.weights, indices_in(group))
                                               : Matrix(group.size(), columns)};
      key_ = key_.with(step.cost, of_group.classes, step.left_out);
      const io::Key checkpoint = rows_.key.with(key_);
      job.world.broadcast(state);
      journal.restore(checkpoint, state);
      solve_linear_svms(of_group, state, [&] {
        const std::size_t done = group.first * kLikelySweeps + group.size() * std::min(state.sweeps, kLikelySweeps - 1);
        progress.show(static_cast<std::int64_t>(done));
        journal.save(checkpoint, state);
      });
      steps_ += state.steps;
      solution.converged = solution.converged && state.converged();
      append_rows(solution.held_out, transpose_of(features_.outputs(step.evaluated, state.weights)));
      if (job.world.is_root()) append_rows(solution.weights, state.weights);
    }
    solution.held_out = transpose_of(solution.held_out);
    return solution;
  }

  // Searches upward or downward from `best.cost`. Tuning chose that cost on a sample, and many more rows need a smaller
  // cost, so a large fit searches downward first.
  LinearSolution best_neighbor(PathStep step, LinearSolution best) {
    const auto loss_of = [&](const LinearSolution& solution) {
      return rows_.source.job().world.broadcast_result(
          [&] { return held_out_loss(solution.held_out, problem_.classes, rows_.labels.subset(step.evaluated)); });
    };
    const bool down_first = rows_.size() > 2 * problem_.plan.tune_sample;
    double least = loss_of(best);
    for (const bool down : {down_first, !down_first}) {
      for (int move = 0; move < kMostMoves; ++move) {
        step.cost = down ? best.cost / kCostRatio : best.cost * kCostRatio;
        LinearSolution next = solve(step, best);
        const double loss = loss_of(next);
        if (loss >= (1 - kLeastGain) * least) break;
        least = loss;
        best = std::move(next);
      }
      if (best.cost != problem_.cost) break;
    }
    return best;
  }

  [[nodiscard]] std::size_t steps() const { return steps_; }

 private:
  const TrainingRows& rows_;
  const FeatureRows& features_;
  const SvmProblem& problem_;
  Matrix sample_;
  io::Key key_;
  std::size_t steps_ = 0;
};

}  // namespace

LinearSolution solve_along_costs(const TrainingRows& rows, const FeatureRows& features, const SvmProblem& problem,
                                 const Indices& held_out) {
  Path path(rows, features, problem);
  LinearSolution best{problem.cost};
  if (!held_out.empty()) {
    const PathStep first{
        .cost = problem.cost, .tolerance = kSearchTolerance, .left_out = held_out, .evaluated = held_out};
    best = path.solve(first, best);
    if (problem.cost_is_open) best = path.best_neighbor(first, std::move(best));
  }
  LinearSolution solution = path.solve({.cost = best.cost, .tolerance = kFinalTolerance}, best);
  solution.held_out = std::move(best.held_out);
  const Job& job = rows.source.job();
  job.note(fmt::format("{}: {} on {} images with {} features in {} steps, ending at C {:g}", job.activity,
                       io::counted(problem.classes.size(), "linear SVM"), rows.size(), features.map().columns(),
                       path.steps(), best.cost));
  return solution;
}

std::vector<double> rough_margins(const TrainingRows& rows, const FeatureRows& features, const SvmProblem& problem) {
  Path path(rows, features, problem);
  const Indices all = first_indices(rows.size());
  const LinearSolution solution =
      path.solve({.cost = kRoughCostShare * problem.cost, .tolerance = kRoughTolerance, .evaluated = all}, {});
  return rows.source.job().world.is_root() ? leads_of(solution.held_out, problem.classes, rows.labels)
                                           : std::vector<double>();
}

std::size_t classes_at_once(std::size_t columns) {
  constexpr std::size_t kLeast = 16, kMostWeights = 1 << 21, kColumnsPerClass = 32;
  return std::max(kLeast, std::min(columns / kColumnsPerClass, kMostWeights / columns) / kLeast * kLeast);
}

}  // namespace imk
