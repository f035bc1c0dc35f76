#pragma once

#include "pipeline/commands/run.hpp"
#include "pipeline/outputs/results.hpp"
#include "pipeline/training/fit.hpp"

// The fits of a run, and the outputs that are written from them. All functions are collective.
namespace imk {

struct FitTasks {
  std::vector<FitTask> folds;
  FitTask model;           // under a given split, the same as the only fold
  io::Json sweep_details;  // for the report; null without a sweep
};

// In a sweep, this first tries every setting, and gives each fit its best setting.
FitTasks choose_fits(Run& run);

// Fits each fold, and then the baseline. With `wants_model`, the one fold of a given split also makes the model.
std::vector<FitResult> fit_folds(Run& run, const FitTasks& tasks, bool wants_model, bool wants_report);

Evaluation save_results(Run& run, Folds folds);
// Only the root's `model` is used.
void save_model(Run& run, Model model);
void save_report(Run& run, Folds folds, const Evaluation& evaluation, const io::Json& sweep_details);

}  // namespace imk
