#include "pipeline/rows/shard_inventory.hpp"

#include <algorithm>
#include <numeric>

#include "io/error.hpp"
#include "pipeline/runtime/tasks.hpp"

namespace imk {
namespace {

ShardSummary summarize(std::string name, io::ShardAddresses addresses, const io::Shard& shard) {
  ShardSummary summary{std::move(name), std::move(addresses), shard.contents, shard.statuses};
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

}  // namespace

ShardInventory::ShardInventory(Job& job, io::Path folder, Describer describer, ShardCheck check)
    : folder_(std::move(folder)), describer_(std::move(describer)) {
  const auto timer = job.time("extract");
  std::vector<std::string> names;
  if (job.world.is_root()) {
    for (const auto& file : io::stored_files(folder_, describer_.key().hex())) names.push_back(file.filename());
  }
  job.share(names);
  const auto examine_one = [&](std::size_t task) { return examine(names[task], check); };
  auto found =
      map_tasks<ShardSummary>(job, equal_tasks("checking shards", names.size()), examine_one, Receivers::kFirstRank);
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (found[i].name.empty()) job.warn(fmt::format("{} is damaged, and is rebuilt", (folder_ / names[i]).string()));
    add(std::move(found[i]));
  }
}

ShardSummary ShardInventory::examine(const std::string& name, ShardCheck check) const {
  try {
    io::ShardAddresses addresses;
    const io::Shard head = io::read_shard_head(folder_ / name, describer_.empty_shard(), addresses);
    if (check == ShardCheck::kWhole) io::read_shard(folder_ / name, describer_.empty_shard());
    return summarize(name, std::move(addresses), head);
  } catch (const io::DamagedFile&) {
    std::filesystem::remove(folder_ / name);
    return {};
  }
}

ShardSummary ShardInventory::write(const io::Shard& shard) const {
  const std::string name = fmt::format("{}-{}.h5", describer_.key().hex(), io::Key().with(shard.contents).hex());
  return summarize(name, io::write_shard(folder_ / name, shard), shard);
}

void ShardInventory::add(ShardSummary summary) {
  for (std::uint32_t slot = 0; slot < summary.contents.size(); ++slot) {
    places_.try_emplace(summary.contents[slot], Place{static_cast<std::uint32_t>(shards_.size()), slot});
  }
  shards_.push_back(std::move(summary));
}

io::ImageStatus ShardInventory::status(std::uint64_t content) const {
  const auto [shard, slot] = place(content);
  return static_cast<io::ImageStatus>(shards_[shard].statuses[slot]);
}

std::string ShardInventory::reason(std::uint64_t content) const {
  const auto [shard, slot] = place(content);
  return shards_[shard].reasons.empty() ? "" : shards_[shard].reasons[slot];
}

std::size_t ShardInventory::points(std::uint64_t content) const {
  const auto [shard, slot] = place(content);
  const std::size_t features = describer_.types().size();
  const auto counts = std::span(shards_[shard].counts).subspan(slot * features, features);
  return std::accumulate(counts.begin(), counts.end(), std::size_t{0});
}

}  // namespace imk
