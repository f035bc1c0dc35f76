#include "pipeline/training/fit_context.hpp"

#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/dataset/positive_classes.hpp"
#include "pipeline/training/calibration/validation.hpp"

namespace imk {

FitContext::FitContext(const FitTask& task)
    : FitTask(task),
      job(workspace.job),
      train(workspace.training_images(fold)),
      test(fold ? workspace.dataset.fold(*fold) : Images()),
      tuning_sample(workspace, workspace.sample_of(train, plan.tune_sample, options.seed), options.seed),
      validation(validation_among(train)),
      positive_classes(find_positive_classes(options, workspace.dataset)),
      center_sets(center_set_count(options, workspace.class_count())) {
  const Describer& describer = workspace.store.describer();
  // Revision 2 applies --components to imported descriptors. Stored results that this does not affect keep revision 1.
  const bool reduces_imported = describer.imported_dimension() > 0 && options.components.usual > 0;
  unlabelled_key = describer.key()
                       .with(options.key(Stage::kCluster), workspace.contents(train))
                       .at_revision("imported", reduces_imported ? 2 : 1);
  labelled_key =
      unlabelled_key.with(options.key(Stage::kSelect), workspace.labels(train).flat(), workspace.class_count());
  if (searches_centers(options)) {  // the search sample depends on the inner folds and the calibration set
    labelled_key = labelled_key.with(workspace.units(train), plan.tune_sample, !plan.solver().traits.validates);
    labelled_key = labelled_key.at_revision("search", 2);  // measures distances in whole numbers
  }
  if (earlier != nullptr) {
    unlabelled_key = unlabelled_key.with(earlier->key());
    labelled_key = labelled_key.with(earlier->key());
    warm_start.emplace(*earlier, workspace, train);
    if (warm_start->changes_nothing()) kept_confidence = earlier->confidence(workspace.dataset, positive_classes);
    job.note("update: " + warm_start->summary());
  }
  job.activity = name;
  journal = std::make_unique<Journal>(job, workspace.run.checkpoints() / unlabelled_key.hex());
}

Indices FitContext::classes_of(std::size_t center_set) const {
  return center_sets == 1 ? first_indices(workspace.class_count()) : Indices{center_set};
}

Indices FitContext::validation_among(Images images) const {
  const bool is_large =
      outgrows_tuning(static_cast<double>(train.size()), static_cast<double>(tuning_sample.images.size()));
  if (!is_large && !plan.solver().traits.validates) return {};
  const Indices drawn = draw_validation_images(workspace, images, options.seed);
  if (earlier == nullptr) return drawn;
  // An update keeps its model's centers, so the images that chose those centers cannot count as held out.
  return without_units_of(earlier->model().lineage.search_images, workspace.dataset, drawn);
}

Indices FitContext::untuned_validation() const {
  const Indices untuned = without(validation, tuning_sample.images);
  return untuned.size() < kLeastCalibrationImages ? Indices() : untuned;
}

bool FitContext::needs_nested_tuning() const {
  return !kept_confidence && (!positive_classes.empty() || untuned_validation().empty());
}

io::Key FitContext::center_key(std::size_t center_set) const {
  return center_sets == 1 ? unlabelled_key : unlabelled_key.with(workspace.labels(train).flat(), center_set);
}

io::Key FitContext::tuning_key() const {
  const Indices& images = tuning_sample.images;
  return labelled_key.with(options.key(Stage::kTune), workspace.contents(images), workspace.units(images),
                           plan.batched_tuning, plan.prefers_narrow_sigma(train.size()));
}

}  // namespace imk
