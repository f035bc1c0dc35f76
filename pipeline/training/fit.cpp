#include "pipeline/training/fit.hpp"

#include "pipeline/training/calibration/calibrate.hpp"
#include "pipeline/training/diagnostics.hpp"
#include "pipeline/training/final_model.hpp"
#include "pipeline/training/mistakes.hpp"

namespace imk {

// The tuning sample, the calibration set and the search sample are all drawn from the training images. The test images
// are only scored.
FitResult run_fit(const FitTask& task, const FitProducts& wanted) {
  const FitContext fit(task);
  const Centers centers = find_centers(fit);
  KernelSources kernels(fit, centers);
  const auto [tuning, nested_tuning] = tune(fit, kernels);
  const Svms svms = train_svms(fit, kernels, tuning);

  FitResult result{.workspace = task.workspace,
                   .options = task.options,
                   .fold = task.fold,
                   .test = fit.test,
                   .solver = task.plan.summary(),
                   .centers = centers.sets,
                   .tuning = tuning,
                   .svms = svms.summary};
  if (wanted.decisions) result.decisions = decide_test_images(fit, kernels, tuning, svms);
  result.confidence = calibrate(fit, kernels, tuning, nested_tuning, svms);

  // These steps read the support images, whose encodings are still in memory.
  if (wanted.mistakes) result.mistakes = explain_mistakes(fit, kernels, svms, result);
  if (wanted.model) result.model = make_model(fit, kernels, svms, result);

  if (wanted.full_gram) result.gram = full_gram(fit, kernels, tuning);
  if (wanted.diagnostics) {
    result.gram = gram_sample(fit, kernels, tuning);
    result.approximation = measure_approximation(fit, kernels, tuning, svms);
  }
  fit.journal->discard();
  return result;
}

void store_centers(const FitTask& task) { find_centers(FitContext(task)); }

void store_gram(const FitTask& task) {
  const FitContext fit(task);
  const Centers centers = find_centers(fit);
  KernelSources kernels(fit, centers);
  prepare_svms(fit, kernels, tune(fit, kernels).tuning);
}

}  // namespace imk
