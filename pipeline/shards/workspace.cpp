#include "pipeline/shards/workspace.hpp"

#include "pipeline/dataset/distributed_sample.hpp"

namespace imk {

bool Workspace::has_sets_or_bags(const Options& options) const {
  return store.describer().imported_dimension() > 0 || !options.corpus.columns.bag.empty();
}

Shared<std::size_t> Workspace::training_images(std::optional<std::size_t> fold) const {
  const auto trains = [&](std::size_t image) { return !fold || dataset.folds[image] != static_cast<int>(*fold); };
  return images_where(job.world, EveryImage{dataset.size()}, trains);
}

Indices Workspace::sample_of(Images images, const Sampling& how) const {
  const Images local = job.world.block(images.size()).of(images);
  return pick(images, distributed_sample(job, labels(local), class_count(), contents(local), how));
}

Indices Workspace::sample_of(Images images, std::size_t size, std::uint64_t seed) const {
  constexpr std::size_t kLeastOfClass = 6;  // two for each inner fold
  return sample_of(images, {.size = size, .least_of_class = kLeastOfClass, .seed = seed});
}

io::Entries Workspace::entries_of(Images images) const {
  return io::fetch_entries(job.world, entries, pick(dataset.entries, images));
}

}  // namespace imk
