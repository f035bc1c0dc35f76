#include "pipeline/stages/data/feature_store.hpp"

#include <algorithm>

#include "io/error.hpp"
#include "pipeline/runtime/tasks.hpp"

namespace imk {

ShardSummary summarize(std::string name, const io::Shard& shard) {
  ShardSummary summary{std::move(name), shard.contents, shard.statuses};
  if (std::any_of(shard.reasons.begin(), shard.reasons.end(), [](const auto& reason) { return !reason.empty(); })) {
    summary.reasons = shard.reasons;
  }
  for (std::size_t slot = 0; slot < shard.contents.size(); ++slot) {
    for (const auto& features : shard.features) {
      summary.counts.push_back(static_cast<std::uint32_t>(features.count(slot)));
    }
  }
  return summary;
}

FeatureStore::FeatureStore(Job& job, io::Path folder, Describer describer)
    : folder_(std::move(folder)), describer_(std::move(describer)) {
  const auto timer = job.time("extract");
  std::vector<std::string> names;
  if (job.world.is_root()) {
    for (const auto& file : io::stored_files(folder_, describer_.key().hex())) names.push_back(file.filename());
  }
  job.share(names);
  auto found = map_tasks<ShardSummary>(job, equal_tasks("checking shards", names.size()), [&](std::size_t task) {
    try {
      return summarize(names[task], io::read_shard(folder_ / names[task], describer_.empty_shard()));
    } catch (const io::DamagedFile&) {
      std::filesystem::remove(folder_ / names[task]);
      return ShardSummary();
    }
  });
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (found[i].name.empty()) job.warn(fmt::format("{} is damaged, and is rebuilt", (folder_ / names[i]).string()));
    add(std::move(found[i]));
  }
}

void FeatureStore::add(ShardSummary summary) {
  for (std::uint32_t slot = 0; slot < summary.contents.size(); ++slot) {
    places_.try_emplace(summary.contents[slot], Place{static_cast<std::uint32_t>(shards_.size()), slot});
  }
  shards_.push_back(std::move(summary));
}

void FeatureStore::reserve(std::size_t shards, std::size_t images) {
  shards_.reserve(shards_.size() + shards);
  places_.reserve(places_.size() + images);
}

ShardSummary FeatureStore::write(const io::Shard& shard) const {
  const std::string name = fmt::format("{}-{}.h5", describer_.key().hex(), io::Key().with(shard.contents).hex());
  io::write_shard(folder_ / name, shard);
  return summarize(name, shard);
}

io::ImageStatus FeatureStore::status(std::uint64_t content) const {
  const Place place = places_.at(content);
  return static_cast<io::ImageStatus>(shards_[place.shard].statuses[place.slot]);
}

std::string FeatureStore::reason(std::uint64_t content) const {
  const Place place = places_.at(content);
  const auto& reasons = shards_[place.shard].reasons;
  return reasons.empty() ? "" : reasons[place.slot];
}

std::size_t FeatureStore::count(std::uint64_t content, std::size_t feature) const {
  const Place place = places_.at(content);
  return shards_[place.shard].counts[place.slot * feature_count() + feature];
}

std::vector<Indices> FeatureStore::batches(const Contents& images, std::size_t size) const {
  std::vector<Indices> by_shard(shards_.size());
  for (std::size_t i = 0; i < images.size(); ++i) by_shard[places_.at(images[i]).shard].push_back(i);
  // By name, since the order in which shards were found differs between a job and its successor.
  Indices order = first_indices(shards_.size());
  std::sort(order.begin(), order.end(), [&](auto a, auto b) { return shards_[a].name < shards_[b].name; });

  std::vector<Indices> batches;
  for (const std::size_t shard : order) {
    if (by_shard[shard].empty()) continue;
    if (batches.empty() || batches.back().size() >= size) batches.emplace_back();
    batches.back().insert(batches.back().end(), by_shard[shard].begin(), by_shard[shard].end());
  }
  return batches;
}

void FeatureStore::read(const Contents& images, const Indices& batch,
                        const std::function<void(std::size_t, const StoredImage&)>& visit) const {
  io::Shard shard;
  std::size_t loaded = shards_.size();
  for (const std::size_t position : batch) {
    const Place place = places_.at(images[position]);
    try {
      if (place.shard != loaded) shard = io::read_shard(folder_ / shards_[place.shard].name, describer_.empty_shard());
    } catch (const io::DamagedFile& damage) {
      throw io::Error("{}; run the same command again to rebuild it", damage.what());
    }
    loaded = place.shard;
    visit(position, {shard, place.slot});
  }
}

}  // namespace imk
