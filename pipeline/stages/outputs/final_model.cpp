#include "pipeline/stages/outputs/final_model.hpp"

#include "pipeline/model/model.hpp"

namespace imk {

void write_final_model(Fit& fit, const io::Path& path) {
  const Workspace& workspace = fit.workspace();
  const auto& machines = fit.machines();
  Model model{.options = fit.options(),
              .imported_dimension = workspace.store.describer().imported_dimension(),
              .classes = workspace.dataset.classes,
              .calibration = fit.tuning().calibration};
  for (std::size_t set = 0; set < machines.size(); ++set) {
    const Encoded support = fit.source(set).gather(pick(fit.partition().train, machines[set].support));
    if (!workspace.job.world.is_root()) continue;
    ModelPart& part = model.parts.emplace_back(ModelPart{fit.centers()[set], fit.tuning().terms(set), machines[set]});
    for (const Items& items : support.features) part.support.emplace_back(items);
  }
  if (workspace.job.world.is_root()) write_model(model, path);
}

}  // namespace imk
