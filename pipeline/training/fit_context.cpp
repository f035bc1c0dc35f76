#include "pipeline/training/fit_context.hpp"

#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/dataset/positive_classes.hpp"
#include "pipeline/training/calibration/calibration_set.hpp"

namespace imk {

FitContext::FitContext(const FitTask& task)
    : FitTask(task),
      job(workspace.job),
      train(workspace.training_images(fold)),
      train_with_views(workspace.with_all_views(train)),
      test(fold ? workspace.dataset.fold(*fold) : Images()),
      calibration_set(calibration_set_among(train)),
      tuning_sample(workspace, draw_tuning_sample(), options.seed),
      positive_classes(find_positive_classes(options, workspace.dataset)),
      center_sets(center_set_count(options, workspace.class_count())) {
  const Describer& describer = workspace.store.describer();
  // Revision 2 applies --components to imported descriptors. Stored results that this does not affect keep revision 1.
  const bool reduces_imported = describer.imported_dimension() > 0 && options.components.usual > 0;
  key_without_labels = describer.key()
                           .with(options.key(Stage::kCluster), workspace.contents(train))
                           .at_revision("imported", reduces_imported ? 2 : 1);
  key_with_labels =
      key_without_labels.with(options.key(Stage::kSelect), workspace.labels(train).flat(), workspace.class_count());
  if (searches_centers(options)) {  // the search sample depends on the inner folds and the calibration set
    key_with_labels = key_with_labels.with(workspace.units(train), plan.tune_sample, !plan.solver().traits.validates);
    key_with_labels = key_with_labels.at_revision("search", 2);  // measures distances in whole numbers
  }
  if (earlier != nullptr) {
    key_without_labels = key_without_labels.with(earlier->key());
    key_with_labels = key_with_labels.with(earlier->key());
    warm_start.emplace(*earlier, workspace, train_with_views);
    if (warm_start->changes_nothing()) kept_confidence = earlier->confidence(workspace.dataset, positive_classes);
    job.note("update: " + warm_start->summary());
  }
  job.activity = name;
  journal = std::make_unique<Journal>(job, workspace.run.checkpoints() / key_without_labels.hex());
}

Indices FitContext::classes_of(std::size_t center_set) const {
  return center_sets == 1 ? first_indices(workspace.class_count()) : Indices{center_set};
}

bool FitContext::is_large() const {
  return outgrows_tuning(static_cast<double>(train.size()), static_cast<double>(plan.tune_sample));
}

Shared<std::size_t> FitContext::outside_calibration_set() const {
  return images_where(job.world, train,
                      [&](std::size_t i) { return !std::ranges::binary_search(calibration_set, train[i]); });
}

Indices FitContext::draw_tuning_sample() const {
  return workspace.sample_of(is_large() ? outside_calibration_set() : train, plan.tune_sample, options.seed);
}

Indices FitContext::calibration_set_among(Images images) const {
  if (!is_large() && !plan.solver().traits.validates) return {};
  Indices drawn = draw_calibration_set(workspace, images, options.seed);
  if (earlier == nullptr) return drawn;
  // An update keeps its model's centers, so the images that chose those centers cannot count as held out.
  return without_units_of(earlier->model().lineage.search_images, workspace.dataset, drawn);
}

bool FitContext::calibrates_on_its_set() const {
  return is_large() && calibration_set.size() >= kLeastCalibrationImages;
}

bool FitContext::needs_nested_tuning() const {
  return !kept_confidence && (!positive_classes.empty() || !calibrates_on_its_set());
}

std::size_t FitContext::tuned_views() const {
  return std::clamp<std::size_t>(plan.tune_sample / tuning_sample.images.size(), 1, options.views);
}

io::Key FitContext::center_key(std::size_t center_set) const {
  return center_sets == 1 ? key_without_labels : key_without_labels.with(workspace.labels(train).flat(), center_set);
}

io::Key FitContext::tuning_key() const {
  const Indices& images = tuning_sample.images;
  return key_with_labels.with(options.key(Stage::kTune),
                              workspace.contents(workspace.with_views(images, tuned_views())), workspace.units(images),
                              plan.batched_tuning, plan.far_exceeds_tuning(train.size()));
}

}  // namespace imk
