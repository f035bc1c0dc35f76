#include "pipeline/shards/feature_store.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "pipeline/arrays/check.hpp"

namespace imk {

Tasks Batches::tasks(std::string title) const {
  Tasks tasks{std::move(title)};
  for (const Range batch : ranges) tasks.costs.push_back(static_cast<double>(batch.size()));
  return tasks;
}

FeatureStore::FeatureStore(const Job& job, const ShardInventory& inventory, std::span<const std::uint64_t> local_images)
    : folder_(inventory.folder()),
      describer_(inventory.describer()),
      layout_(describer_.empty_shard()),
      visible_types_(first_indices(feature_count())) {
  const auto& shards = inventory.local_shards();
  files_ = {job.world, shards.size(), [&](std::size_t s) { return std::pair(shards[s].name, shards[s].addresses); }};
  std::vector<std::uint32_t> sizes(job.world.is_root() ? 1 : 0), counts, serials;
  std::vector<std::int8_t> statuses;
  for (const ShardSummary& shard : shards) {
    sizes.push_back(static_cast<std::uint32_t>(shard.contents.size()));
    counts.insert(counts.end(), shard.counts.begin(), shard.counts.end());
    statuses.insert(statuses.end(), shard.statuses.begin(), shard.statuses.end());
  }
  first_serials_ = allgather_per_node(job.world, std::move(sizes), [](std::span<std::uint32_t> all) {
    std::partial_sum(all.begin(), all.end(), all.begin());
  });
  counts_ = allgather_per_node(job.world, std::move(counts));
  statuses_ = allgather_per_node(job.world, std::move(statuses));
  for (const auto& facts : inventory.find({local_images.begin(), local_images.end()})) {
    serials.push_back(facts ? facts->serial : UINT32_MAX);
  }
  serials_ = allgather_per_node(job.world, std::move(serials));
}

FeatureStore FeatureStore::for_setting(const Options& options) const {
  const Describer fewer = describer_.narrowed(options.features);
  FeatureStore view = *this;
  view.describer_ = fewer.with_variants(options);
  view.visible_types_ = pick(visible_types_, describer_.numbers_of(fewer.type_names()));
  return view;
}

std::size_t FeatureStore::shard_of(std::size_t image) const {
  const auto next = std::upper_bound(first_serials_.begin(), first_serials_.end(), serials_[image]);
  return static_cast<std::size_t>(next - first_serials_.begin()) - 1;
}

// Identical copies share a serial number, and keep their order.
Indices FeatureStore::stored_order(Images images) const {
  // A counting sort takes time in proportion to all stored images, so it pays only for a large part of them.
  constexpr std::size_t kStoredPerCounted = 16;
  std::vector<std::uint32_t> serials;
  serials.reserve(images.size());
  for (const std::size_t image : images) serials.push_back(serials_[image]);
  Indices order = first_indices(images.size());
  if (kStoredPerCounted * images.size() < first_serials_.back()) {
    std::ranges::stable_sort(order, {}, [&](std::size_t position) { return serials[position]; });
    return order;
  }
  std::vector<std::uint32_t> next(first_serials_.back());
  for (const std::uint32_t serial : serials) ++next[serial];
  std::exclusive_scan(next.begin(), next.end(), next.begin(), std::uint32_t{0});
  for (std::size_t position = 0; position < serials.size(); ++position) order[next[serials[position]]++] = position;
  return order;
}

Batches FeatureStore::batches(mpi::World& world, Images images, std::size_t size) const {
  Batches batches{compute_per_node(world, [&] { return stored_order(images); })};
  const Shared<std::size_t>& order = batches.positions;
  for (std::size_t first = 0; first < order.size(); first = batches.ranges.back().last) {
    const std::size_t least = std::min(first + size, order.size());
    const std::uint32_t end_of_shard = first_serials_[shard_of(images[order[least - 1]]) + 1];
    const auto in_shard = [&](std::size_t position) { return serials_[images[position]] < end_of_shard; };
    const auto rest = order.subspan(least);
    batches.ranges.push_back({first, least + (std::ranges::partition_point(rest, in_shard) - rest.begin())});
  }
  return batches;
}

io::Shard FeatureStore::load(std::size_t shard, Indices& slots) const try {
  const auto [name, addresses] = files_[shard];
  const io::Path path = folder_ / name;
  io::Shard layout = layout_;
  const std::size_t types = layout.features.size();
  if (addresses.empty()) return io::read_shard(path, std::move(layout));
  for (std::size_t serial = first_serials_[shard]; serial < first_serials_[shard + 1]; ++serial) {
    for (std::size_t f = 0; f < types; ++f) {
      auto& offsets = layout.features[f].offsets;
      offsets.push_back(offsets.back() + counts_[serial * types + f]);
    }
  }
  const Indices stored = sorted_set(slots);
  for (std::size_t& slot : slots) slot = place_in(stored, slot);
  return io::read_shard_images(path, std::move(layout), addresses, stored);
} catch (const io::DamagedFile& damage) {
  throw DamagedShard(damage);
}

void FeatureStore::read(Images images, std::span<const std::size_t> batch,
                        const std::function<void(std::size_t, const StoredImage&)>& visit) const {
  while (!batch.empty()) {
    IMK_CHECK(serials_[images[batch[0]]] < first_serials_.back());
    const std::size_t shard = shard_of(images[batch[0]]);
    Indices slots;
    for (const std::size_t position : batch) {
      if (shard_of(images[position]) != shard) break;
      slots.push_back(serials_[images[position]] - first_serials_[shard]);
    }
    io::Shard loaded = load(shard, slots);
    auto stored = std::exchange(loaded.features, {});
    for (const std::size_t f : visible_types_) loaded.features.push_back(std::move(stored[f]));
    for (std::size_t i = 0; i < slots.size(); ++i) visit(batch[i], {loaded, slots[i]});
    batch = batch.subspan(slots.size());
  }
}

void FeatureStore::append_to(io::Shard& shard, Images images) const {
  read(images, first_indices(images.size()), [&](std::size_t position, const StoredImage& image) {
    for (std::size_t f = 0; f < shard.features.size(); ++f)
      shard.features[f].append(image.shard.features[f], image.slot);
    shard.statuses.push_back(statuses_[serials_[images[position]]]);
  });
}

}  // namespace imk
