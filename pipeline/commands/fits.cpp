#include "pipeline/commands/fits.hpp"

#include "pipeline/commands/sweep.hpp"
#include "pipeline/outputs/details.hpp"
#include "pipeline/report/report.hpp"
#include "pipeline/runtime/progress.hpp"
#include "pipeline/training/baseline.hpp"

namespace imk {

FitTasks choose_fits(Run& run) {
  const Dataset& dataset = run.corpus.dataset;
  SweepOutcome chosen{.best_in_fold = Indices(dataset.fold_count())};
  if (run.sweeps()) {
    chosen = run_sweep(run.workspaces, run.settings, run.plan);
    if (run.job.world.is_root()) run.note_written({run.directory().sweep()}, "sweep");
  }
  const auto task = [&](std::size_t setting, std::optional<std::size_t> fold) {
    const Options& options = run.settings[setting];
    return FitTask{.workspace = run.workspaces.at(types_key(options)),
                   .options = options,
                   .plan = run.plan,
                   .fold = fold,
                   .name = fold ? fmt::format("fold {}", *fold) : "model",
                   .earlier = run.earlier ? &*run.earlier : nullptr};
  };
  std::vector<FitTask> folds;
  for (std::size_t fold = 0; fold < dataset.fold_count(); ++fold)
    folds.push_back(task(chosen.best_in_fold[fold], fold));
  const FitTask model = dataset.protocol == Protocol::kSplit ? folds[0] : task(chosen.best, /*fold=*/std::nullopt);
  return {std::move(folds), model, std::move(chosen.details)};
}

std::vector<FitResult> fit_folds(Run& run, const FitTasks& tasks, bool wants_model, bool wants_report) {
  Job& job = run.job;
  const Options& options = run.settings[0];
  run.estimate_remaining_steps(wants_model, /*extracts=*/false);
  job.outlook.begin_step(job.timers.elapsed());
  std::vector<FitResult> folds;
  for (const FitTask& task : tasks.folds) {
    const std::size_t fold = folds.size();
    const FitProducts wanted{
        .decisions = true,
        .mistakes = !options.no_report || !options.no_model,  // a later 'imk report' needs them too
        .diagnostics = wants_report && fold == 0,
        .model = wants_model && tasks.model.fold == fold};
    const FitResult& result = folds.emplace_back(run_fit(task, wanted));
    job.outlook.begin_step(job.timers.elapsed());
    job.note(fmt::format("fold {} of 0 to {} done, with sigma {:g} and C {:g}: accuracy {:.4f}{}", fold,
                         tasks.folds.size() - 1, result.tuning.sigma, result.svms.cost, accuracy_of(result),
                         time_left_in_run(job, /*phase_left=*/0)));
    write_progress(job, "evaluating", static_cast<double>(fold + 1) / static_cast<double>(tasks.folds.size()));
  }
  add_baselines(folds);
  return folds;
}

Evaluation save_results(Run& run, Folds folds) {
  Evaluation evaluation = write_results(folds);
  const io::RunDirectory& folder = run.directory();
  if (run.job.world.is_root()) {
    run.note_written({folder.results(), folder.predictions(), folder.probabilities(), folder.suspects()}, "results");
  }
  return run.settings[0].no_report ? Evaluation() : std::move(evaluation);
}

void save_model(Run& run, Model model) {
  if (!run.job.world.is_root()) return;
  const io::Path path = run.directory().model();
  if (!run.earlier && is_update(path)) run.job.note("model.h5 was an update, and is now trained afresh");
  model.network = std::move(run.corpus.network);
  write_model(model, path);
  run.note_written({path}, "model");
}

void save_report(Run& run, Folds folds, const Evaluation& evaluation, const io::Json& sweep_details) {
  {
    const auto timer = run.job.time("report");
    write_details(folds, evaluation, run.config(), sweep_details, run.warnings);
  }
  run.write_timings();
  const auto timer = run.job.time("report");
  if (!run.job.world.is_root()) return;
  write_report(run.directory());
  run.note_written({run.directory().report()}, "report");
}

}  // namespace imk
