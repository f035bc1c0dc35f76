#include "pipeline/shards/workspace.hpp"

#include "pipeline/dataset/distributed_sample.hpp"

namespace imk {

Indices Workspace::with_views(Images images, std::size_t views) const {
  Indices all;
  for (std::size_t view = 0; view < views; ++view) {
    for (const std::size_t image : images) all.push_back(view * dataset.size() + image);
  }
  return all;
}

Shared<std::size_t> Workspace::with_all_views(const Shared<std::size_t>& images) const {
  return dataset.views == 1 ? images : compute_per_node(job.world, [&] { return with_views(images, dataset.views); });
}

Indices Workspace::originals(Images images) const {
  Indices originals(images.size());
  std::ranges::transform(images, originals.begin(), [&](std::size_t image) { return dataset.original_of(image); });
  return originals;
}

Contents Workspace::contents(Images images) const {
  Contents contents(images.size());
  std::ranges::transform(images, contents.begin(), [&](std::size_t image) { return dataset.content_of(image); });
  return contents;
}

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
  return io::fetch_entries(job.world, entries, pick(dataset.entries, originals(images)));
}

}  // namespace imk
