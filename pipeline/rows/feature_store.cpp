#include "pipeline/rows/feature_store.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace imk {

FeatureStore::FeatureStore(const Job& job, const ShardInventory& inventory, const Contents& images)
    : folder_(inventory.folder()),
      describer_(inventory.describer()),
      layout_(describer_.empty_shard()),
      shown_(first_indices(feature_count())) {
  const auto& shards = inventory.shards();
  Indices order = first_indices(shards.size());
  std::sort(order.begin(), order.end(), [&](auto a, auto b) { return shards[a].name < shards[b].name; });
  std::vector<std::uint32_t> firsts(shards.size());
  for (const std::size_t shard : order) {
    const ShardSummary& summary = shards[shard];
    names_.push_back(summary.name);
    addresses_.push_back(summary.addresses);
    counts_.insert(counts_.end(), summary.counts.begin(), summary.counts.end());
    firsts[shard] = first_serials_.back();
    first_serials_.push_back(firsts[shard] + static_cast<std::uint32_t>(summary.contents.size()));
  }
  for (const std::uint64_t content : images) {
    const auto [shard, slot] = inventory.place(content);
    serials_.push_back(firsts[shard] + slot);
  }
  job.share(names_, addresses_, first_serials_);
  job.world.broadcast(serials_);
  job.world.broadcast(counts_);
}

FeatureStore FeatureStore::narrowed(const std::vector<std::string>& extractors) const {
  FeatureStore fewer = *this;
  fewer.describer_ = describer_.narrowed(extractors);
  fewer.shown_ = pick(shown_, describer_.numbers_of(fewer.describer_.type_names()));
  return fewer;
}

std::size_t FeatureStore::shard_of(std::size_t image) const {
  const auto next = std::upper_bound(first_serials_.begin(), first_serials_.end(), serials_[image]);
  return static_cast<std::size_t>(next - first_serials_.begin()) - 1;
}

// A counting sort by serial number. Identical copies share one, and keep their order.
std::vector<std::uint32_t> FeatureStore::stored_order(const Indices& images) const {
  std::vector<std::uint32_t> starts(first_serials_.back() + 1), order(images.size());
  for (const std::size_t image : images) ++starts[serials_[image] + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (std::uint32_t position = 0; position < images.size(); ++position) {
    order[starts[serials_[images[position]]]++] = position;
  }
  return order;
}

std::vector<Indices> FeatureStore::batches(const Indices& images, std::size_t size) const {
  std::vector<Indices> batches;
  const auto order = stored_order(images);
  for (auto first = order.begin(); first != order.end();) {
    const std::uint32_t end_of_shard = first_serials_[shard_of(images[*first]) + 1];
    const auto last = std::find_if(first, order.end(), [&](auto at) { return serials_[images[at]] >= end_of_shard; });
    if (batches.empty() || batches.back().size() >= size) batches.emplace_back();
    const auto added = batches.back().insert(batches.back().end(), first, last);
    std::sort(added, batches.back().end());
    first = last;
  }
  return batches;
}

io::Shard FeatureStore::load(std::size_t shard, Indices& slots) const try {
  const io::Path path = folder_ / names_[shard];
  io::Shard layout = layout_;
  const std::size_t types = layout.features.size();
  if (addresses_[shard].empty()) return io::read_shard(path, std::move(layout));
  for (std::size_t serial = first_serials_[shard]; serial < first_serials_[shard + 1]; ++serial) {
    for (std::size_t f = 0; f < types; ++f) {
      auto& offsets = layout.features[f].offsets;
      offsets.push_back(offsets.back() + counts_[serial * types + f]);
    }
  }
  const Indices stored = sorted_set(slots);
  for (std::size_t& slot : slots) slot = place_in(stored, slot);
  return io::read_shard_images(path, std::move(layout), addresses_[shard], stored);
} catch (const io::DamagedFile& damage) {
  throw DamagedShard(damage);
}

void FeatureStore::read(const Indices& images, std::span<const std::size_t> batch,
                        const std::function<void(std::size_t, const StoredImage&)>& visit) const {
  while (!batch.empty()) {
    const std::size_t shard = shard_of(images[batch[0]]);
    Indices slots;
    for (const std::size_t position : batch) {
      if (shard_of(images[position]) != shard) break;
      slots.push_back(serials_[images[position]] - first_serials_[shard]);
    }
    io::Shard loaded = load(shard, slots);
    auto stored = std::exchange(loaded.features, {});
    for (const std::size_t f : shown_) loaded.features.push_back(std::move(stored[f]));
    for (std::size_t i = 0; i < slots.size(); ++i) visit(batch[i], {loaded, slots[i]});
    batch = batch.subspan(slots.size());
  }
}

}  // namespace imk
