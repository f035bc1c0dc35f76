#include "pipeline/shards/shard_inventory.hpp"

#include <algorithm>
#include <numeric>

#include "io/error.hpp"
#include "mpi/communicator/tables.hpp"

namespace imk {
namespace {

io::InputTable kept_inputs(const io::InputTable& all, const ShardInventory::KeepsInput& keeps) {
  io::InputTable kept;
  for (std::size_t row = 0; row < all.contents.size(); ++row) {
    if (!keeps(all, row)) continue;
    const std::size_t size = all.signatures.size() / all.contents.size();
    const auto signature = std::span(all.signatures).subspan(row * size, size);
    kept.append({{all.contents[row]}, {all.kinds[row]}, {all.sizes[row]}, {signature.begin(), signature.end()}});
  }
  return kept;
}

ShardSummary summarize(std::string name, io::ShardAddresses addresses, const io::Shard& shard,
                       const ShardInventory::KeepsInput& keeps) {
  ShardSummary summary{std::move(name), std::move(addresses), shard.contents, shard.statuses};
  summary.inputs = kept_inputs(shard.inputs, keeps);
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

ShardInventory::ShardInventory(Job& job, io::Path folder, Describer describer, ShardCheck check, KeepsInput keeps)
    : job_(job), folder_(std::move(folder)), describer_(std::move(describer)), keeps_(std::move(keeps)) {
  const auto timer = job.time("extract");
  std::vector<std::string> names;
  if (job.world.is_root()) {
    for (const auto& file : io::stored_files(folder_, describer_.key().hex())) names.push_back(file.filename());
  }
  job.world.broadcast(names);
  const auto local_names = job.world.block(names.size()).of(names);
  std::vector<ShardSummary> found(local_names.size());
  job.world.for_each("checking shards", found.size(),
                     [&](std::size_t i) { found[i] = examine(local_names[i], check); });
  std::vector<std::string> damaged;
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (found[i].name.empty()) damaged.push_back(folder_ / local_names[i]);
  }
  for (const std::string& path : job.world.gather(std::move(damaged))) job.warn(path + " is damaged, and is rebuilt");
  add(std::move(found));
}

// Deletes a damaged shard, and returns a summary without a name for it.
ShardSummary ShardInventory::examine(const std::string& name, ShardCheck check) const {
  try {
    io::ShardAddresses addresses;
    const io::Shard head = io::read_shard_head(folder_ / name, describer_.empty_shard(), addresses);
    if (check == ShardCheck::kWhole) io::read_shard(folder_ / name, describer_.empty_shard());
    return summarize(name, std::move(addresses), head, keeps_);
  } catch (const io::DamagedFile&) {
    std::filesystem::remove(folder_ / name);
    return {};
  }
}

ShardSummary ShardInventory::write(const io::Shard& shard) const {
  const std::string name = fmt::format("{}-{}.h5", describer_.key().hex(), io::Key().with(shard.contents).hex());
  return summarize(name, io::write_shard(folder_ / name, shard), shard, keeps_);
}

void ShardInventory::add(std::vector<ShardSummary> more) {
  std::erase_if(more, [](const ShardSummary& shard) { return shard.name.empty(); });
  std::ranges::move(shards_, std::back_inserter(more));
  shards_ = mpi::sample_sort(job_.world, std::move(more), &ShardSummary::name);
}

std::vector<std::optional<StoredFacts>> ShardInventory::find(const Contents& images) const {
  const std::size_t types = describer_.types().size();
  std::vector<mpi::Keyed<StoredFacts>> table;
  for (const ShardSummary& shard : shards_) {
    for (std::size_t slot = 0; slot < shard.contents.size(); ++slot) {
      const auto counts = std::span(shard.counts).subspan(slot * types, types);
      table.push_back({shard.contents[slot],
                       {.status = static_cast<io::ImageStatus>(shard.statuses[slot]),
                        .points = std::accumulate(counts.begin(), counts.end(), std::size_t{0})}});
    }
  }
  auto serial = static_cast<std::uint32_t>(job_.world.exscan_sum(table.size()));
  for (auto& row : table) row.value.serial = serial++;
  return mpi::look_up(job_.world, std::move(table), images);
}

std::vector<std::optional<std::string>> ShardInventory::reasons(const Contents& images) const {
  std::vector<mpi::Keyed<std::string>> table;
  for (const ShardSummary& shard : shards_) {
    for (std::size_t slot = 0; slot < shard.reasons.size(); ++slot) {
      if (!shard.reasons[slot].empty()) table.push_back({shard.contents[slot], shard.reasons[slot]});
    }
  }
  return mpi::look_up(job_.world, std::move(table), images);
}

}  // namespace imk
