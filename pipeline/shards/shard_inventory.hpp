#pragma once

#include "pipeline/dataset/dataset.hpp"
#include "pipeline/model/describer.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

// A shard without its descriptors.
struct ShardSummary {
  std::string name;
  io::ShardAddresses addresses;
  Contents contents;
  std::vector<std::int8_t> statuses;
  std::vector<std::string> reasons;   // why each image was skipped; empty if none was
  std::vector<std::uint32_t> counts;  // descriptor counts: images x feature types
  io::InputTable inputs;

  static auto fields(auto& self) {
    return std::tie(self.name, self.addresses, self.contents, self.statuses, self.reasons, self.counts, self.inputs);
  }
};

// How much of each shard a job reads at its start. An image's descriptors are checked anyway when they are used.
enum class ShardCheck { kHeads, kWhole };

// What the shards say of an image.
struct StoredFacts {
  std::uint32_t serial = 0;  // counts the slots of all shards, in the order of the shards' names
  io::ImageStatus status = io::ImageStatus::kOk;
  std::size_t points = 0;  // descriptors, over all feature types

  auto operator<=>(const StoredFacts&) const = default;  // NOLINT(modernize-use-nullptr)
};

// The shards of a run that belong to one set of extraction options. Their summaries are sorted by name, and partitioned
// over the ranks.
class ShardInventory {
 public:
  // Whether the summaries need an input's row. Thread-safe.
  using KeepsInput = std::function<bool(const io::InputTable& inputs, std::size_t row)>;

  // Collective. Looks at every such shard in `folder`, and deletes any that is damaged.
  ShardInventory(Job& job, io::Path folder, Describer describer, ShardCheck check, KeepsInput keeps);

  [[nodiscard]] const io::Path& folder() const { return folder_; }
  [[nodiscard]] const Describer& describer() const { return describer_; }
  // Writes a new shard, from any thread of any rank. That rank must then `add` it.
  [[nodiscard]] ShardSummary write(const io::Shard& shard) const;
  [[nodiscard]] const std::vector<ShardSummary>& local_shards() const { return shards_; }

  // The other methods are collective. Each rank passes different shards or images.
  void add(std::vector<ShardSummary> more);
  [[nodiscard]] std::vector<std::optional<StoredFacts>> find(const Contents& images) const;
  // Why each image was skipped, if it was.
  [[nodiscard]] std::vector<std::optional<std::string>> reasons(const Contents& images) const;

 private:
  [[nodiscard]] ShardSummary examine(const std::string& name, ShardCheck check) const;

  const Job& job_;
  io::Path folder_;
  Describer describer_;
  KeepsInput keeps_;
  std::vector<ShardSummary> shards_;
};

}  // namespace imk
