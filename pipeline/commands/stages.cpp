#include "pipeline/commands/stages.hpp"

#include "pipeline/commands/fits.hpp"
#include "pipeline/outputs/export.hpp"
#include "pipeline/report/summary.hpp"

namespace imk {
namespace {

void take_up(Run& run) {
  run.reopen_corpus();
  run.save_options();
  run.extract();
}

// Stored results can be read on a smaller machine than the one that made them.
Fits planned_fits(Run& run) {
  run.settle_plan();
  if (run.job.world.is_root() && !run.directory().is_current(run.directory().results())) run.require_memory();
  Fits fits(run);
  fits.choose_settings();
  return fits;
}

// Their folds may differ from today's, so a report on them could cost all fits again.
bool has_a_releases_results(const io::RunDirectory& run) {
  const io::Json::json_pointer newer_field("/baseline/auc_difference");
  return run.is_current(run.results()) && !io::read_json_if_sound(run.results()).contains(newer_field);
}

void train(Run& run) {
  run.settle_plan();
  run.require_memory();
  Fits fits(run);
  fits.choose_settings();
  fits.protect_update();
  fits.train();
  run.finish(stage_summary);
}

}  // namespace

void run_command(mpi::World& world, const RunRequest& request) {
  Run run(world, request);
  run.list_corpus();
  run.require_memory();
  run.save_options();
  run.look_ahead(/*model_follows=*/true, /*extracts=*/true);
  run.extract();
  Fits fits = planned_fits(run);
  const Options& options = run.settings[0];
  fits.evaluate(/*model_follows=*/!options.no_model);
  if (!options.no_model) fits.train();
  if (!options.no_report) fits.report();
  if (world.is_root()) std::filesystem::remove_all(run.directory().checkpoints());
  run.finish(run_summary);
}

void extract_command(mpi::World& world, const RunRequest& request) {
  Run run(world, request);
  run.list_corpus();
  run.save_options();
  run.extract();
  run.finish(stage_summary);
}

// The plan is left to the job that solves, unless a sweep or discriminative centers need it now.
void cluster_command(mpi::World& world, const RunRequest& request) {
  Run run(world, request);
  take_up(run);
  if (run.sweeps() || searches_centers(run.settings[0])) {
    run.settle_plan();
    run.require_memory();
  }
  Fits fits(run);
  fits.choose_settings();
  fits.for_each(&Fit::centers);
  run.finish(stage_summary);
}

void gram_command(mpi::World& world, const RunRequest& request) {
  Run run(world, request);
  take_up(run);
  planned_fits(run).for_each([](Fit& fit) {
    fit.centers();
    fit.store_blocks();
  });
  run.finish(stage_summary);
}

void evaluate_command(mpi::World& world, const RunRequest& request) {
  Run run(world, request);
  take_up(run);
  planned_fits(run).evaluate(/*model_follows=*/false);
  run.finish(run_summary);
}

void train_command(mpi::World& world, RunRequest request) {
  request.wants_model = true;
  Run run(world, std::move(request));
  take_up(run);
  train(run);
}

void update_command(mpi::World& world, RunRequest request) {
  request.wants_model = true;
  Run run(world, std::move(request));
  run.list_corpus();
  run.save_options();
  run.extract();
  train(run);
}

void report_command(mpi::World& world, RunRequest request) {
  request.wants_report = true;
  Run run(world, std::move(request));
  run.reopen_corpus();
  const io::RunDirectory& directory = run.directory();
  if (run.job.ask_first([&] { return has_a_releases_results(directory) && run.is_as_stored(); })) {
    if (run.job.ask_first([&] { return directory.is_current(directory.report()); })) {
      run.job.note("report.html and the results are an earlier imk's, and stay; 'imk evaluate' computes them anew");
      return;
    }
    run.job.note("the results are an earlier imk's and have no report, so they are computed anew");
  }
  run.save_options();
  run.extract();
  Fits fits = planned_fits(run);
  fits.evaluate(/*model_follows=*/false);
  fits.report();
  run.finish(run_summary);
}

void export_command(mpi::World& world, const RunRequest& request, const ExportRequest& wanted) {
  Run run(world, request);
  run.reopen_corpus();
  io::CommandInputs inputs = run.files_read();
  inputs.named.push_back(wanted.config_file);
  std::vector written{wanted.output};
  if (wanted.for_libsvm) written.push_back(held_out_file_of(wanted.output));
  io::guard_outputs(run.job, wanted.output, written, inputs);
  run.extract();
  Fits fits = planned_fits(run);
  Fit& fit = fits.fold(wanted.fold);
  (wanted.for_libsvm ? export_libsvm : export_hdf5)(fit, wanted.output);
  fit.release(/*finished=*/false);
}

}  // namespace imk
