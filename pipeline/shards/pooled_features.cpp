#include "pipeline/shards/pooled_features.hpp"

#include "pipeline/arrays/moments.hpp"
#include "pipeline/shards/descriptor_sample.hpp"

namespace imk {
namespace {

Indices pooled_types(const Describer& describer) {
  Indices all = first_indices(describer.stored_type_count()), whole_images = all;
  std::erase_if(whole_images, [&](std::size_t f) { return !describer.types()[f].whole_image; });
  return whole_images.empty() ? all : whole_images;
}

}  // namespace

std::size_t pooled_dimension(const Describer& describer) {
  std::size_t dimension = 0;
  for (const FeatureType& type : pick(describer.types(), pooled_types(describer))) {
    dimension += type.whole_image ? type.dimension : 2 * type.dimension;
  }
  return dimension;
}

std::vector<float> pooled_vector(const Describer& describer, const StoredImage& image) {
  std::vector<float> pooled;
  Matrix descriptors;
  for (const std::size_t f : pooled_types(describer)) {
    image.copy_descriptors(f, {0, image.count(f)}, descriptors);
    const auto [means, deviations] = moments_of(descriptors.values, descriptors.columns);
    pooled.insert(pooled.end(), means.begin(), means.end());
    if (!describer.types()[f].whole_image) pooled.insert(pooled.end(), deviations.begin(), deviations.end());
  }
  return pooled;
}

DistributedMatrix pooled_features(const Workspace& workspace) {
  Job& job = workspace.job;
  const Describer& describer = workspace.store.describer();
  const Dataset& dataset = workspace.dataset;
  const EveryImage all{dataset.views * dataset.size()};
  const auto images = images_where(job.world, all, [&](std::size_t number) {
    return number < dataset.size() || !dataset.is_test_image(dataset.original_of(number));
  });
  RowRouter router(job.world, all.size(), pooled_dimension(describer));
  const auto pool = [&](std::size_t position, const StoredImage& stored) {
    router.put(images[position], pooled_vector(describer, stored));
  };
  visit_images(workspace, "pooling features", images, pool, [&] { router.deliver(); });
  return std::move(router.matrix);
}

}  // namespace imk
