#include "pipeline/commands/stages.hpp"

#include "pipeline/archive/vectors.hpp"
#include "pipeline/commands/fits.hpp"
#include "pipeline/commands/project.hpp"
#include "pipeline/options/kept_options.hpp"
#include "pipeline/outputs/export.hpp"
#include "pipeline/planning/plan.hpp"
#include "pipeline/report/report.hpp"
#include "pipeline/report/summary.hpp"

namespace imk {
namespace {

// The first steps of a command that names a corpus.
void start_run(Run& run) {
  run.list_corpus();
  run.claim_folder();
  run.check_listing();
}

// The first steps of a stage command.
void resume_run(Run& run) {
  run.reopen_corpus();
  run.save_options();
  run.extract();
}

// Memory is not checked if the results are current, so that a smaller machine can read them.
FitTasks plan_fits(Run& run) {
  run.record_plan();
  if (run.job.world.is_root() && !run.directory().is_current(run.directory().results())) run.require_memory();
  return choose_fits(run);
}

// The fits of the folds, and the fit of the model unless the model is a fold or is not wanted.
std::vector<FitTask> all_fits(FitTasks tasks) {
  if (!tasks.model.fold && !tasks.model.options.no_model) tasks.folds.push_back(tasks.model);
  return std::move(tasks.folds);
}

void train_model(Run& run) {
  run.record_plan();
  run.require_memory();
  save_model(run, run_fit(choose_fits(run).model, {.model = true}).model);
  run.finish(stage_summary);
}

}  // namespace

void run_command(mpi::World& world, const RunRequest& request) {
  Run run(world, request);
  start_run(run);
  run.require_memory();
  run.save_options();
  run.estimate_remaining_steps(/*model_follows=*/true, /*extracts=*/true);
  run.extract();

  const bool wants_model = !run.settings[0].no_model, wants_report = !run.settings[0].no_report;
  const FitTasks tasks = plan_fits(run);
  std::vector<FitResult> folds = fit_folds(run, tasks, wants_model, wants_report);
  const Evaluation evaluation = save_results(run, folds);
  if (wants_model) {
    save_model(run, tasks.model.fold ? std::move(folds[0].model) : run_fit(tasks.model, {.model = true}).model);
  }
  if (wants_report) save_report(run, folds, evaluation, tasks.sweep_details);
  if (world.is_root()) std::filesystem::remove_all(run.directory().checkpoints());
  run.finish(run_summary);
}

void check_command(mpi::World& world, const RunRequest& request) {
  Run run(world, request);
  run.list_corpus();
  run.check_listing();
  run.check_options();
  warn_of_squeezing(run.job, run.corpus);
  for (const Workload& work : run.workloads) check_centers(work);
}

void extract_command(mpi::World& world, const RunRequest& request) {
  Run run(world, request);
  start_run(run);
  run.save_options();
  run.extract();
  run.finish(stage_summary);
}

// The choice of a plan is left to the job that solves, unless a sweep or discriminative centers depend on the plan.
void cluster_command(mpi::World& world, const RunRequest& request) {
  Run run(world, request);
  resume_run(run);
  if (run.sweeps() || searches_centers(run.settings[0])) {
    run.record_plan();
    run.require_memory();
  }
  for (const FitTask& task : all_fits(choose_fits(run))) store_centers(task);
  run.finish(stage_summary);
}

void gram_command(mpi::World& world, const RunRequest& request) {
  Run run(world, request);
  resume_run(run);
  for (const FitTask& task : all_fits(plan_fits(run))) store_gram(task);
  run.finish(stage_summary);
}

void evaluate_command(mpi::World& world, const RunRequest& request) {
  Run run(world, request);
  resume_run(run);
  save_results(run, fit_folds(run, plan_fits(run), /*wants_model=*/false, /*wants_report=*/false));
  run.finish(run_summary);
}

void train_command(mpi::World& world, RunRequest request) {
  request.wants_model = true;
  Run run(world, std::move(request));
  resume_run(run);
  train_model(run);
}

void update_command(mpi::World& world, RunRequest request) {
  request.wants_model = true;
  Run run(world, std::move(request));
  start_run(run);
  run.save_options();
  run.extract();
  train_model(run);
}

void report_command(mpi::World& world, RunRequest request) {
  const io::RunDirectory folder = request.directory;
  const bool keeps_results = world.broadcast_result([&] {
    return folder.is_from_earlier_release() && folder.is_current(folder.results()) &&
           changed_method_options(folder, request.config).empty();
  });
  if (keeps_results) {
    if (world.is_root()) io::say(stderr, report_on_earlier_results(folder));
    return;
  }
  request.wants_report = true;
  Run run(world, std::move(request));
  resume_run(run);
  const FitTasks tasks = plan_fits(run);
  const std::vector<FitResult> folds = fit_folds(run, tasks, /*wants_model=*/false, /*wants_report=*/true);
  save_report(run, folds, save_results(run, folds), tasks.sweep_details);
  run.finish(run_summary);
}

void export_command(mpi::World& world, const RunRequest& request, const ExportRequest& wanted) {
  Run run(world, request);
  run.reopen_corpus();
  io::CommandInputs inputs = run.files_read();
  inputs.named.push_back(wanted.config_file);
  std::vector written{wanted.output};
  if (wanted.for_libsvm) written.push_back(held_out_file_of(wanted.output));
  io::guard_outputs(world, wanted.output, written, inputs);
  run.extract();

  const std::vector<FitTask> folds = plan_fits(run).folds;
  if (wanted.fold >= folds.size()) {
    throw io::InputError("--fold {}: this run has folds 0 to {}", wanted.fold, folds.size() - 1);
  }
  const FitTask& task = folds[wanted.fold];
  require_exportable(task.workspace, task.options);
  const FitResult result = run_fit(task, {.decisions = true, .full_gram = true});
  (wanted.for_libsvm ? export_libsvm : export_hdf5)(result, wanted.output);
}

void export_vectors_command(mpi::World& world, const RunRequest& request, const io::Path& output) {
  Project project(world, request, Project::ModelUse::kNone);
  project.guard({output});
  project.open();
  export_vectors(*project.archive, output);
}

}  // namespace imk
