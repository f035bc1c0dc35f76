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
  std::vector<std::string> reasons;   // none if no image was skipped
  std::vector<std::uint32_t> counts;  // of descriptors, for each image and then each feature type
  io::InputTable inputs;

  static auto fields(auto& self) {
    return std::tie(self.name, self.addresses, self.contents, self.statuses, self.reasons, self.counts, self.inputs);
  }
};

// How much of each shard a job reads at its start. An image's descriptors are checked anyway when they are used.
enum class ShardCheck { kHeads, kWhole };

// What the shards say of an image.
struct StoredFacts {
  std::uint32_t serial = 0;  // the slots of all shards are numbered through, in the order of the shards' names
  io::ImageStatus status = io::ImageStatus::kOk;
  std::size_t points = 0;  // of all feature types

  auto operator<=>(const StoredFacts&) const = default;  // NOLINT(modernize-use-nullptr)
};

// The shards of a run that belong to one set of extraction options. Each rank knows a stretch of them, by name.
class ShardInventory {
 public:
  // Collective. Looks at every such shard in `folder`, and deletes any that is damaged.
  ShardInventory(Job& job, io::Path folder, Describer describer, ShardCheck check);

  [[nodiscard]] const io::Path& folder() const { return folder_; }
  [[nodiscard]] const Describer& describer() const { return describer_; }
  // Writes a new shard, from any thread of any rank. That rank must then `add` it.
  [[nodiscard]] ShardSummary write(const io::Shard& shard) const;
  [[nodiscard]] const std::vector<ShardSummary>& own_shards() const { return shards_; }

  // The rest is collective, and each rank gives its own shards or asks of its own images.
  void add(std::vector<ShardSummary> more);
  [[nodiscard]] std::vector<std::optional<StoredFacts>> find(const Contents& images) const;
  // Here each rank gives all images, and all must be stored.
  [[nodiscard]] Shared<std::uint32_t> serials_of(std::span<const std::uint64_t> images) const;
  // Why each was skipped, if it was.
  [[nodiscard]] std::vector<std::optional<std::string>> reasons(const Contents& images) const;

 private:
  [[nodiscard]] ShardSummary examine(const std::string& name, ShardCheck check) const;

  const Job& job_;
  io::Path folder_;
  Describer describer_;
  std::vector<ShardSummary> shards_;
};

}  // namespace imk
