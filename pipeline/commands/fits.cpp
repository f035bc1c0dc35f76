#include "pipeline/commands/fits.hpp"

#include "io/error.hpp"
#include "pipeline/commands/sweep.hpp"
#include "pipeline/outputs/details.hpp"
#include "pipeline/outputs/final_model.hpp"
#include "pipeline/report/report.hpp"
#include "pipeline/runtime/progress.hpp"

namespace imk {

void Fits::choose_settings() {
  const Dataset& dataset = run_.workspaces.begin()->second.dataset;
  SweepOutcome chosen{.best_in_fold = Indices(dataset.fold_count())};
  if (run_.sweeps()) {
    chosen = run_sweep(run_.workspaces, run_.settings, run_.plan);
    sweep_details_ = std::move(chosen.details);
    if (run_.job.world.is_root()) run_.note_written({run_.directory().sweep()}, "sweep");
  }
  for (std::size_t fold = 0; fold < dataset.fold_count(); ++fold) {
    const Options& options = run_.settings[chosen.best_in_fold[fold]];
    folds_.emplace_back(run_.workspaces.at(types_key(options)), options, run_.plan, fold, fmt::format("fold {}", fold));
  }
  if (dataset.protocol != Protocol::kSplit) {
    const Options& options = run_.settings[chosen.best];
    final_.emplace(run_.workspaces.at(types_key(options)), options, run_.plan, std::nullopt, "model");
  }
  if (run_.earlier) final_fit().inherit(*run_.earlier);
}

Fit& Fits::fold(std::size_t number) {
  if (number >= folds_.size()) throw io::InputError("--fold {}: this run has folds 0 to {}", number, folds_.size() - 1);
  return folds_[number];
}

void Fits::for_each(const std::function<void(Fit&)>& step) {
  const auto take_step = [&](Fit& fit) {
    step(fit);
    fit.release(/*finished=*/false);
  };
  for (Fit& fit : folds_) take_step(fit);
  if (final_ && !run_.settings[0].no_model) take_step(*final_);
}

void Fits::evaluate(bool model_follows) {
  Job& job = run_.job;
  run_.look_ahead(model_follows, /*extracts=*/false);
  job.outlook.begin_step(job.timers.elapsed());
  for (std::size_t fold = 0; fold < folds_.size(); ++fold) {
    Fit& fit = folds_[fold];
    fit.machines();
    fit.decisions();
    fit.confidence();
    // While the support is at hand, also for a report that is only put off.
    if (!fit.options().no_report || !fit.options().no_model) {
      std::ranges::move(worst_mistakes(fit), std::back_inserter(mistakes_));
    }
    job.outlook.begin_step(job.timers.elapsed());
    job.note(fmt::format("fold {} of 0 to {} done, with sigma {:g} and C {:g}: accuracy {:.4f}{}", fold,
                         folds_.size() - 1, fit.tuning().sigma, fit.cost(), accuracy_of(fit),
                         time_left_in_run(job, /*phase_left=*/0)));
    write_progress(job, "evaluating", static_cast<double>(fold + 1) / static_cast<double>(folds_.size()));
    if (!model_follows || final_) fit.release(/*finished=*/true);
  }
  evaluation_ = write_results(folds_);
  if (folds_[0].options().no_report) evaluation_ = {};
  if (!job.world.is_root()) return;
  const io::RunDirectory& directory = run_.directory();
  run_.note_written({directory.results(), directory.predictions(), directory.probabilities(), directory.suspects()},
                    "results");
}

void Fits::protect_update() {
  const io::Path model = run_.directory().model();
  const bool in_doubt =
      run_.job.world.is_root() && run_.directory().is_current(model) && origin_of(model) == Origin::kEither;
  if (run_.earlier || !run_.job.world.any(in_doubt) || final_fit().is_tuned()) return;
  throw io::InputError(
      "{0} seems to be an update, which this would discard; keep it with '--from {0}', or train afresh with 'imk run'",
      model.string());
}

void Fits::train() {
  const io::Path model = run_.directory().model();
  if (!run_.earlier && run_.job.world.is_root() && origin_of(model) == Origin::kUpdate) {
    run_.job.note("model.h5 was an update, and is now trained afresh");
  }
  write_final_model(final_fit(), std::move(run_.network), model);
  if (run_.job.world.is_root()) run_.note_written({model}, "model");
  final_fit().release(/*finished=*/true);
}

void Fits::report() {
  {
    const auto timer = run_.job.time("report");
    write_details(folds_, evaluation_, mistakes_, run_.config(), sweep_details_, run_.warnings);
    folds_[0].release(/*finished=*/true);
  }
  run_.write_timings();
  const auto timer = run_.job.time("report");
  if (!run_.job.world.is_root()) return;
  const io::RunDirectory& directory = run_.directory();
  if (directory.is_outdated(directory.report())) std::filesystem::remove_all(directory.figures());
  write_report(directory);
  run_.note_written({directory.report()}, "report");
}

}  // namespace imk
