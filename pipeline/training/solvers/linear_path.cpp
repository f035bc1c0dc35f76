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
constexpr double kLeastGain = 0.005;  // of the held-out loss, for which a move is made
constexpr double kSearchTolerance = 0.02, kFinalTolerance = 0.005;
// Rough SVMs have a small cost, so that they do not learn their hard rows by heart.
constexpr double kRoughTolerance = 0.25, kRoughCostShare = 0.1;
// The share of rows inside the margin that the preconditioner assumes.
constexpr double kInsideShare = 0.1;

struct Leg {
  double cost = 0, tolerance = 0;
  Images left_out, judged;
};

// Solutions that start from each other.
class Path {
 public:
  Path(const TrainingRows& rows, const FeatureRows& features, const SvmProblem& problem)
      : rows_(rows),
        features_(features),
        problem_(problem),
        sample_(features.sample(Preconditioner::kSampleRows)),
        key_(features.key()) {}

  // The result's held-out values are those of the judged rows. A checkpoint's key names all calls before it.
  LinearSolution solve(const Leg& leg, const LinearSolution& start) {
    const std::size_t columns = features_.map().columns();
    const LinearData data = features_.data(rows_.labels, leg.left_out);
    const Preconditioner preconditioner(sample_, leg.cost * kInsideShare * static_cast<double>(rows_.size()));
    LinearSolution solution{leg.cost};
    Job& job = rows_.source.job();
    Journal& journal = rows_.source.journal();
    Progress progress(job, fmt::format("linear SVMs at C {:g}", leg.cost), problem_.classes.size() * kLikelySweeps);
    for (const Range group : runs_of(problem_.classes.size(), classes_at_once(columns))) {
      const LinearProblem some{.data = data,
                               .preconditioner = preconditioner,
                               .classes = pick(problem_.classes, indices_in(group)),
                               .cost = leg.cost,
                               .tolerance = leg.tolerance};
      LinearState state{start.weights.rows > 0 ? rows_of(start.weights, indices_in(group))
                                               : Matrix(group.size(), columns)};
      key_ = key_.with(leg.cost, some.classes, leg.left_out);
      const io::Key checkpoint = rows_.key.with(key_);
      job.world.broadcast(state);
      journal.restore(checkpoint, state);
      solve_linear_svms(some, state, [&] {
        const std::size_t done = group.first * kLikelySweeps + group.size() * std::min(state.sweeps, kLikelySweeps - 1);
        progress.show(static_cast<std::int64_t>(done));
        journal.save(checkpoint, state);
      });
      steps_ += state.steps;
      solution.converged = solution.converged && state.converged();
      append_rows(solution.held_out, transpose_of(features_.outputs(leg.judged, state.weights)));
      if (job.world.is_root()) append_rows(solution.weights, state.weights);
    }
    solution.held_out = transpose_of(solution.held_out);
    return solution;
  }

  // Tuning chose the first cost on a sample, and many more rows than that want a smaller one.
  LinearSolution best_neighbor(Leg leg, LinearSolution best) {
    const auto loss_of = [&](const LinearSolution& solution) {
      return rows_.source.job().world.broadcast_result(
          [&] { return held_out_loss(solution.held_out, problem_.classes, rows_.labels.subset(leg.judged)); });
    };
    const bool down_first = rows_.size() > 2 * problem_.plan.tune_sample;
    double least = loss_of(best);
    for (const bool down : {down_first, !down_first}) {
      for (int move = 0; move < kMostMoves; ++move) {
        leg.cost = down ? best.cost / kCostRatio : best.cost * kCostRatio;
        LinearSolution next = solve(leg, best);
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
    const Leg first{.cost = problem.cost, .tolerance = kSearchTolerance, .left_out = held_out, .judged = held_out};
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

std::vector<double> rough_leads(const TrainingRows& rows, const FeatureRows& features, const SvmProblem& problem) {
  Path path(rows, features, problem);
  const Indices all = first_indices(rows.size());
  const LinearSolution solution =
      path.solve({.cost = kRoughCostShare * problem.cost, .tolerance = kRoughTolerance, .judged = all}, {});
  return rows.source.job().world.is_root() ? leads_of(solution.held_out, problem.classes, rows.labels)
                                           : std::vector<double>();
}

std::size_t classes_at_once(std::size_t columns) {
  constexpr std::size_t kLeast = 16, kMostWeights = 1 << 21, kColumnsPerClass = 32;
  return std::max(kLeast, std::min(columns / kColumnsPerClass, kMostWeights / columns) / kLeast * kLeast);
}

}  // namespace imk
