#include "pipeline/rows/pooled_features.hpp"

#include <cmath>

namespace imk {
namespace {

Indices pooled_types(const Describer& describer) {
  Indices all = first_indices(describer.stored_type_count()), whole_images = all;
  std::erase_if(whole_images, [&](std::size_t f) { return !describer.types()[f].whole_image; });
  return whole_images.empty() ? all : whole_images;
}

// Appends the mean of so many rows, and unless that is the one row, their deviation. The sums are of offsets from the
// first row, which keeps their digits.
template <class Value>
void add_moments(std::span<const Value> rows, const FeatureType& type, float unit, std::vector<float>& pooled) {
  const std::size_t dimension = type.dimension, count = rows.size() / dimension;
  std::vector<float> sums(dimension), squares(dimension);
  for (std::size_t first = dimension; first < rows.size(); first += dimension) {
    for (std::size_t k = 0; k < dimension; ++k) {
      const auto offset = static_cast<float>(rows[first + k] - rows[k]);
      sums[k] += offset;
      squares[k] += offset * offset;
    }
  }
  const float share = 1 / static_cast<float>(count);
  for (std::size_t k = 0; k < dimension; ++k) pooled.push_back(unit * (static_cast<float>(rows[k]) + share * sums[k]));
  for (std::size_t k = 0; k < dimension && !type.whole_image; ++k) {
    pooled.push_back(unit * std::sqrt(std::max(0.0F, share * (squares[k] - share * sums[k] * sums[k]))));
  }
}

}  // namespace

std::size_t pooled_dimension(const Describer& describer) {
  std::size_t dimension = 0;
  for (const FeatureType& type : pick(describer.types(), pooled_types(describer))) {
    dimension += type.whole_image ? type.dimension : 2 * type.dimension;
  }
  return dimension;
}

SpreadRows pooled_features(const Workspace& workspace) {
  Job& job = workspace.job;
  const Describer& describer = workspace.store.describer();
  const Indices types = pooled_types(describer);
  const auto images = images_where(job.world, EveryImage{workspace.dataset.size()}, [](std::size_t) { return true; });
  RowRouter router(job, images.size(), pooled_dimension(describer));
  const Batches batches = workspace.store.batches(job.world, images);
  Tasks tasks = batches.tasks("pooling features");
  tasks.between_waves = [&] { router.deliver(); };
  run_tasks(job, tasks, [&](std::size_t batch) {
    std::vector<float> pooled;
    workspace.store.read(images, batches[batch], [&](std::size_t image, const StoredImage& stored) {
      pooled.clear();
      for (const std::size_t f : types) {
        const io::ShardFeatures& own = stored.shard.features[f];
        const std::size_t first = own.offsets[stored.slot] * own.dimension, size = stored.count(f) * own.dimension;
        if (own.quantum > 0) {
          add_moments(std::span(own.steps).subspan(first, size), describer.types()[f], own.quantum, pooled);
        } else {
          add_moments(std::span(own.values).subspan(first, size), describer.types()[f], /*unit=*/1, pooled);
        }
      }
      router.put(image, pooled);
    });
  });
  return std::move(router.spread);
}

}  // namespace imk
