#include "pipeline/shards/pooled_features.hpp"

#include "pipeline/arrays/moments.hpp"

namespace imk {
namespace {

Indices pooled_types(const Describer& describer) {
  Indices all = first_indices(describer.stored_type_count()), whole_images = all;
  std::erase_if(whole_images, [&](std::size_t f) { return !describer.types()[f].whole_image; });
  return whole_images.empty() ? all : whole_images;
}

// Descriptors in bytes stay in that unit, since the columns are standardized anyway.
Moments moments_of(const StoredImage& image, std::size_t feature) {
  const io::ShardFeatures& own = image.shard.features[feature];
  const std::size_t first = own.offsets[image.slot] * own.dimension, size = image.count(feature) * own.dimension;
  return own.quantum > 0 ? imk::moments_of(std::span(own.steps).subspan(first, size), own.dimension)
                         : imk::moments_of(std::span(own.values).subspan(first, size), own.dimension);
}

}  // namespace

std::size_t pooled_dimension(const Describer& describer) {
  std::size_t dimension = 0;
  for (const FeatureType& type : pick(describer.types(), pooled_types(describer))) {
    dimension += type.whole_image ? type.dimension : 2 * type.dimension;
  }
  return dimension;
}

DistributedMatrix pooled_features(const Workspace& workspace) {
  Job& job = workspace.job;
  const Describer& describer = workspace.store.describer();
  const Indices types = pooled_types(describer);
  const auto images = images_where(job.world, EveryImage{workspace.dataset.size()}, [](std::size_t) { return true; });
  RowRouter router(job.world, images.size(), pooled_dimension(describer));
  const Batches batches = workspace.store.batches(job.world, images);
  Tasks tasks = batches.tasks("pooling features");
  tasks.between_waves = [&] { router.deliver(); };
  run_tasks(job, tasks, [&](std::size_t batch) {
    std::vector<float> pooled;
    workspace.store.read(images, batches[batch], [&](std::size_t image, const StoredImage& stored) {
      pooled.clear();
      for (const std::size_t f : types) {
        const auto [means, deviations] = moments_of(stored, f);
        pooled.insert(pooled.end(), means.begin(), means.end());
        if (!describer.types()[f].whole_image) pooled.insert(pooled.end(), deviations.begin(), deviations.end());
      }
      router.put(image, pooled);
    });
  });
  return std::move(router.matrix);
}

}  // namespace imk
