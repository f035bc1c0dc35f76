#include "pipeline/training/centers/center_axes.hpp"

#include "pipeline/cluster/selection_axes.hpp"
#include "pipeline/model/feature_settings.hpp"
#include "pipeline/shards/descriptor_sample.hpp"
#include "pipeline/training/tuning/inner_folds.hpp"

namespace imk {
namespace {

// Collective. Each rank owns a block of the centers. Returns, for each of them, a row for each image's selection.
std::vector<Matrix> selections_by_center(const Workspace& workspace, const Encoder& encoder, Images images) {
  mpi::World& world = workspace.job.world;
  const Matrix& centers = encoder.vocabularies()[0].centers;
  std::vector local(world.block(centers.rows).size(), Matrix(images.size(), centers.columns));
  const auto keep = [&](std::size_t image, const float* selections) {
    for (std::size_t c = 0; c < local.size(); ++c) {
      std::copy_n(selections + c * centers.columns, centers.columns, local[c].at(image));
    }
  };
  mpi::Exchange<RowSegment> exchange(world);
  const auto select = [&](std::size_t position, const StoredImage& image) {
    thread_local Matrix selections;
    encoder.select(encoder.normalized(image, 0), 0, selections);
    for (std::size_t rank = 0; rank < world.size(); ++rank) {
      const mpi::Block owned = mpi::even_block(centers.rows, rank, world.size());
      if (rank == world.rank()) {
        keep(position, selections.at(owned.first));
      } else if (owned.size() > 0) {
        exchange.post(rank, {.row = position, .values = {selections.at(owned.first), selections.at(owned.last)}});
      }
    }
  };
  visit_images(workspace, "finding axes", images, select,
               [&] { exchange.receive([&](const RowSegment& arrived) { keep(arrived.row, arrived.values.data()); }); });
  return local;
}

bool has_axes(const Workload::Feature& feature) { return feature.kernel_dimension < feature.dimension; }

}  // namespace

CenterAxes fit_center_axes(const Workspace& workspace, const Options& options, std::size_t feature,
                           const Vocabulary& vocabulary, Images images) {
  const std::vector<FeatureType>& types = workspace.store.describer().types();
  const FeatureSettings settings(options, types[feature]);
  const std::size_t count = settings.center_components;
  if (count == 0) return {};
  std::vector<Matrix> selections =
      selections_by_center(workspace, Encoder(options, types, {vocabulary}, {feature}), images);

  const Targets labels = workspace.labels(images);
  std::vector<Matrix> local(selections.size());
  workspace.job.world.for_each("fitting axes", local.size(), [&](std::size_t c) {
    local[c] = settings.discriminative ? axes_by_class(std::move(selections[c]), labels, count)
                                       : axes_by_variance(std::move(selections[c]), count);
  });
  CenterAxes axes;
  for (const Matrix& of_center : workspace.job.world.allgather(std::move(local))) axes.append(of_center);
  return axes;
}

double axes_memory(const Workload& work) {
  constexpr double kSelectionCopies = 1.5;  // as held, and on their way to another rank
  const double images = std::min<double>(kImagesForAxes, work.largest_train);
  double floats = 0;
  for (const Workload::Feature& feature : work.features) {
    if (has_axes(feature)) floats = std::max(floats, images * feature.centers * feature.dimension);
  }
  return kSelectionCopies * kFloatBytes * floats / work.nodes;
}

double axes_seconds(const Workload& work, double train, const Speeds& speeds) {
  constexpr double kSlowdown = 2;  // of selecting and fitting, against their multiply-adds alone
  double products = 0;
  for (const Workload::Feature& feature : work.features) {
    if (!has_axes(feature)) continue;
    // The inner folds' discriminative centers together see each image twice more.
    const double passes = feature.discriminative ? kInnerFolds : work.center_sets();
    products += passes * feature.centers * feature.dimension * (feature.points + feature.dimension);
  }
  return kSlowdown * speeds.multiply * products * std::min<double>(kImagesForAxes, train);
}

}  // namespace imk
