#include "pipeline/training/centers/centers.hpp"

#include "pipeline/model/feature_settings.hpp"
#include "pipeline/training/centers/center_axes.hpp"
#include "pipeline/training/centers/clustering.hpp"

namespace imk {
namespace {

std::vector<CenterSet> clustered_centers(const FitContext& fit) {
  std::vector<CenterSet> sets;
  std::optional<Clustering> clustering;  // made only if needed, since its constructor samples descriptors
  for (std::size_t set = 0; set < fit.center_sets; ++set) {
    sets.push_back(stored_record(fit.job, fit.workspace.run.fits(), "centers", fit.center_key(set), [&] {
      if (!clustering) clustering.emplace(fit.workspace, fit.options, fit.train_with_views, *fit.journal);
      return clustering->fit(set, fit.center_key(set));
    }));
  }
  return sets;
}

// Gives axes to the centers that were found without labels. Those of discriminative centers come from their search.
void add_axes(const FitContext& fit, std::size_t set, CenterSet& vocabularies) {
  Indices features = first_indices(vocabularies.size());
  std::erase_if(features, [&](std::size_t f) {
    const FeatureSettings settings(fit.options, fit.workspace.store.describer().types()[f]);
    return settings.discriminative || settings.center_components == 0;
  });
  if (features.empty()) return;
  // Images are numbered by their hashes, so the first ones are a random sample.
  const Images images = Images(fit.train_with_views).first(std::min(kImagesForAxes, fit.train_with_views.size()));
  const io::Key key = fit.center_key(set).with(fit.options.key(Stage::kSelect));
  std::vector<CenterAxes> axes = stored_record(fit.job, fit.workspace.run.fits(), "axes", key, [&] {
    std::vector<CenterAxes> fitted;
    for (const std::size_t f : features) {
      fitted.push_back(fit_center_axes(fit.workspace, fit.options, f, vocabularies[f], images));
    }
    return fitted;
  });
  for (std::size_t i = 0; i < features.size(); ++i) vocabularies[features[i]].axes = std::move(axes[i]);
}

// `vocabularies` give the normalization of each feature type.
DiscriminativeCenters searched_centers(const FitContext& fit, const CenterSet& vocabularies, const Indices& features) {
  const Workspace& workspace = fit.workspace;
  return stored_record(fit.job, workspace.run.fits(), "search", fit.key_with_labels, [&] {
    const SearchSample sample(workspace, workspace.with_all_views(fit.outside_calibration_set()), fit.tuning_sample,
                              fit.options.seed);
    const Encoder encoder(fit.options, workspace.store.describer().types(), vocabularies);
    const KernelSource source(workspace, encoder, fit.key_without_labels, *fit.journal);
    return search_centers(source, fit.options, features, sample, fit.key_with_labels);
  });
}

// An update keeps its model's centers. It searches only for the centers without each inner fold, for calibration.
Centers inherited_centers(const FitContext& fit) {
  Centers centers{.sets = fit.earlier->centers(fit.workspace)};
  if (searches_centers(fit.options) && fit.needs_nested_tuning()) {
    const Indices features = features_of(fit.earlier->tuning(fit.workspace).terms(0));
    centers.discriminative = searched_centers(fit, centers.sets[0], features);
  }
  centers.discriminative.search_images = fit.earlier->model().lineage.search_images;
  return centers;
}

}  // namespace

Centers find_centers(const FitContext& fit) {
  const auto timer = fit.job.time("cluster");
  if (fit.earlier != nullptr) return inherited_centers(fit);
  Centers centers{.sets = clustered_centers(fit)};
  for (std::size_t set = 0; set < fit.center_sets; ++set) add_axes(fit, set, centers.sets[set]);
  if (!searches_centers(fit.options)) return centers;
  centers.discriminative = searched_centers(fit, centers.sets[0], first_indices(fit.workspace.store.feature_count()));
  centers.sets[0] = centers.discriminative.put_into(centers.sets[0], kNoInnerFold);
  return centers;
}

}  // namespace imk
