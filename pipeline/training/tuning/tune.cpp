#include "pipeline/training/tuning/tune.hpp"

namespace imk {

void describe(io::Like<NestedChoice> auto& record, const auto& member) {
  member("weights", record.weights);
  member("sigma_ratio", record.sigma_ratio);
  member("cost", record.cost);
  member("own_cost", record.tuned_cost);
  member("factor", record.rescaling.factor);
  member("offsets", record.rescaling.offsets);
}

void describe(io::Like<NestedTuning> auto& record, const auto& member) {
  member("spreading_power", record.spreading_power);
  member("choices", record.choices);
  member("values", record.values);
}

TuningResult tune(const FitContext& fit, KernelSources& kernels) {
  // Both records come from one cross-validation, which runs only if either record is missing.
  std::optional<CrossValidation> cross_validation;
  const auto cross_validate = [&] { return cross_validation.emplace(fit, kernels).tune(); };
  const io::Path folder = fit.workspace.run.fits();

  TuningResult result;
  result.tuning = fit.earlier != nullptr ? fit.earlier->tuning(fit.workspace)
                                         : stored_record(fit.job, folder, "tuning", fit.tuning_key(), cross_validate);
  if (!fit.needs_nested_tuning()) return result;

  result.nested = root_record(fit.job, folder, "nested", fit.tuning_key().with(fit.positive_classes.empty()), [&] {
    if (fit.earlier != nullptr) cross_validation.emplace(fit, kernels).adopt(result.tuning);
    if (!cross_validation) cross_validate();
    return cross_validation->without_each_fold();
  });
  fit.job.world.broadcast(result.nested.choices);
  return result;
}

}  // namespace imk
