#include "pipeline/training/svms.hpp"

#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/gram/decide.hpp"
#include "pipeline/options/baseline.hpp"
#include "pipeline/options/presets.hpp"
#include "pipeline/training/tuning/grid.hpp"

namespace imk {
namespace {

// The training images of some SVMs with their views, the calibration set among those images, and the inner fold that
// the discriminative centers were chosen without.
struct TrainingImages {
  Images images, calibration_set;
  std::size_t inner_fold = kNoInnerFold;
};

// If the tuning sample is the whole training set, tuning has already computed the Gram matrices. A resumed job must ask
// for the same layers, because the rounding of a sigma's kernel values depends on that sigma's place in the grid.
TunedKernel tuned_kernel(const FitContext& fit, const Tuning& tuning, std::size_t set, std::size_t images) {
  const bool reuses_tuning_grams = fit.center_sets == 1 && tuning.images == images && !searches_centers(fit.options);
  if (!reuses_tuning_grams) return single_layer_kernel(tuning.terms(set));
  const Grid grid(fit.options);
  return {.terms = tuning.terms(set),
          .layers = grid.layers(tuning.distances[set]),
          .mix = grid.mix(tuning.weights, place_in(grid.sigmas, tuning.sigma))};
}

// An update keeps its model's C. A single --cost that differs from the preset's is the user's choice, and is kept too.
bool solver_may_choose_cost(const FitContext& fit) {
  const Options& options = fit.options;
  const Settings preset = preset_settings(options.settings.at("preset"), /*sweep=*/false);
  return !fit.warm_start && (options.costs.size() > 1 || options.settings.at("cost") == preset.at("cost"));
}

io::Key solution_key(const FitContext& fit, const Tuning& tuning) {
  const Solver& solver = fit.plan.solver();
  io::Key key = solver.revised(fit.key_with_labels.with(tuning.cost, solver.traits.number, fit.plan.landmarks));
  if (solver.traits.validates) {
    key = key.with(solver_may_choose_cost(fit), fit.plan.tune_sample, fit.workspace.units(fit.train));
  }
  if (tuning.cost < fit.options.rare_cost) key = key.with(fit.options.rare_cost);
  key = key.at_revision("stage", revision_of(Stage::kSolve));
  for (std::size_t set = 0; set < fit.center_sets; ++set) {
    const TunedKernel kernel = tuned_kernel(fit, tuning, set, fit.train_with_views.size());
    key = key.with(key_of(kernel.terms), key_of(solver.layers_of(kernel)));
  }
  return key;
}

// If the solver may choose C, it does so on the first center set, and the other center sets use that C.
std::vector<Solution> solve_center_sets(const FitContext& fit, KernelSources& kernels, const Tuning& tuning,
                                        const Plan& plan, const TrainingImages& train) {
  std::vector<Solution> solutions;
  const Indices set_aside = fit.workspace.with_views(train.calibration_set, fit.options.views);
  for (std::size_t set = 0; set < fit.center_sets; ++set) {
    const SvmProblem problem{.plan = plan,
                             .classes = fit.classes_of(set),
                             .cost = set == 0 ? tuning.cost : solutions[0].cost,
                             .rare_cost = fit.options.rare_cost,
                             .cost_is_open = set == 0 && solver_may_choose_cost(fit),
                             .seed = fit.options.seed,
                             .starts = fit.warm_start ? fit.warm_start->svms(fit.classes_of(set)) : std::vector<Svm>(),
                             .calibration_set = set_aside};
    if (fit.warm_start && fit.warm_start->changes_nothing()) {
      solutions.push_back({merge_svms(problem.classes, problem.starts), problem.cost});
      continue;
    }
    const TunedKernel kernel = tuned_kernel(fit, tuning, set, train.images.size());
    solutions.push_back(solve({kernels.of(set, train.inner_fold), train.images, kernel}, problem));
  }
  return solutions;
}

DistributedMatrix decide_center_sets(const FitContext& fit, KernelSources& kernels, const Tuning& tuning,
                                     const std::vector<Solution>& solutions, const TrainingImages& train, Images test) {
  DistributedMatrix all;
  for (std::size_t set = 0; set < fit.center_sets; ++set) {
    DistributedMatrix values =
        decide(kernels.of(set, train.inner_fold), test, train.images, tuning.terms(set), solutions[set]);
    if (fit.center_sets == 1) return values;
    if (set == 0) all = {Matrix(values.local.rows, fit.workspace.class_count()), values.first, values.total};
    place_columns(values.local, {set}, all.local);
  }
  return all;
}

SvmSummary summarize_svms(const std::vector<Solution>& solutions, const Tuning& tuning, std::size_t classes) {
  SvmSummary summary{.cost = solutions[0].cost > 0 ? solutions[0].cost : tuning.cost,
                     .support_counts = Indices(classes)};
  for (const Solution& solution : solutions) {
    summary.converged = summary.converged && solution.converged;
    const Coefficients& coefficients = solution.coefficients;
    for (std::size_t value = 0; value < coefficients.values.size(); ++value) {
      if (coefficients.values[value] != 0) ++summary.support_counts[solution.classes[coefficients.row_of(value)]];
    }
  }
  return summary;
}

}  // namespace

Svms train_svms(const FitContext& fit, KernelSources& kernels, const Tuning& tuning) {
  Svms svms{.key = solution_key(fit, tuning)};
  svms.solutions = root_record(fit.job, fit.workspace.run.fits(), "svms", svms.key, [&] {
    return solve_center_sets(fit, kernels, tuning, fit.plan,
                             {.images = fit.train_with_views, .calibration_set = fit.calibration_set});
  });
  svms.solutions.resize(fit.center_sets);
  if (fit.job.world.is_root()) svms.summary = summarize_svms(svms.solutions, tuning, fit.workspace.class_count());
  svms.are_dual = svms.solutions[0].linear.empty();
  fit.job.world.broadcast(svms.summary, svms.are_dual);
  if (svms.summary.converged) return svms;
  fit.job.warn(fmt::format(
      "{}: the {} solver stopped at its limit of steps before it converged, which may cost accuracy; lower --cost",
      fit.name, fit.plan.solver_name));
  return svms;
}

void prepare_svms(const FitContext& fit, KernelSources& kernels, const Tuning& tuning) {
  const io::Path stored = record_path(fit.workspace.run.fits(), "svms", solution_key(fit, tuning));
  if (fit.job.world.broadcast_result([&] { return std::filesystem::exists(stored); })) return;
  for (std::size_t set = 0; set < fit.center_sets; ++set) {
    fit.plan.solver().prepare(
        {kernels.of(set), fit.train_with_views, tuned_kernel(fit, tuning, set, fit.train_with_views.size())});
  }
}

io::Key decisions_key(const FitContext& fit, const Svms& svms) {
  return svms.key.with(fit.workspace.contents(fit.test));
}

DistributedMatrix decide_test_images(const FitContext& fit, KernelSources& kernels, const Tuning& tuning,
                                     const Svms& svms) {
  return distributed_record(fit.job, fit.workspace.run.fits(), "decisions", decisions_key(fit, svms), [&] {
    return decide_center_sets(fit, kernels, tuning, svms.solutions, {.images = fit.train_with_views}, fit.test);
  });
}

Matrix decide_inner_fold(const FitContext& fit, KernelSources& kernels, const Tuning& tuning, const Plan& plan,
                         int fold) {
  const Indices test = fit.tuning_sample.images_of_fold(fold), images = without(fit.tuning_sample.images, test);
  const Indices calibration_set = fit.calibration_set_among(images);
  const Indices with_views = fit.workspace.with_views(images, fit.options.views);
  const TrainingImages train{
      .images = with_views, .calibration_set = calibration_set, .inner_fold = static_cast<std::size_t>(fold)};
  const std::vector<Solution> solutions = solve_center_sets(fit, kernels, tuning, plan, train);
  return decide_center_sets(fit, kernels, tuning, solutions, train, test).gathered(fit.job.world);
}

}  // namespace imk
