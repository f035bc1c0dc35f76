#include "pipeline/training/tuning/inner_folds.hpp"

#include "pipeline/arrays/random.hpp"
#include "pipeline/evaluation/folds.hpp"

namespace imk {

TuningSample::TuningSample(const Workspace& workspace, Indices sampled, std::uint64_t seed)
    : images(std::move(sampled)), seed_(seed) {
  const std::vector<std::uint64_t> units = workspace.units(images);
  folds = stratified_folds(workspace.labels(images), units, kInnerFolds, seed + 1);
  for (std::size_t i = 0; i < folds.size(); ++i) folds_of_units_[units[i]] = folds[i];
}

Indices TuningSample::images_of_fold(int fold) const {
  Indices inside;
  for (std::size_t i = 0; i < images.size(); ++i) {
    if (folds[i] == fold) inside.push_back(images[i]);
  }
  return inside;
}

int TuningSample::fold_of_unit(std::uint64_t unit) const {
  if (folds_of_units_.contains(unit)) return folds_of_units_.at(unit);
  return static_cast<int>(Random(seed_, unit).below(kInnerFolds));
}

}  // namespace imk
