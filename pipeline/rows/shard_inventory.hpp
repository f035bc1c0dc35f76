#pragma once

#include <unordered_map>

#include "pipeline/model/describer.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

// Images, named by their content hashes.
using Contents = std::vector<std::uint64_t>;

// A shard without its descriptors.
struct ShardSummary {
  std::string name;
  io::ShardAddresses addresses;
  Contents contents;
  std::vector<std::int8_t> statuses;
  std::vector<std::string> reasons;   // none if no image was skipped
  std::vector<std::uint32_t> counts;  // of descriptors, for each image and then each feature type

  static auto fields(auto& self) {
    return std::tie(self.name, self.addresses, self.contents, self.statuses, self.reasons, self.counts);
  }
};

// How much of each shard a job reads at its start. An image's descriptors are checked anyway when they are used.
enum class ShardCheck { kHeads, kWhole };

// The shards of a run that belong to one set of extraction options. Only the first rank knows what they hold.
class ShardInventory {
 public:
  struct Place {
    std::uint32_t shard = 0, slot = 0;
  };

  // Collective. Looks at every such shard in `folder`, and deletes any that is damaged.
  ShardInventory(Job& job, io::Path folder, Describer describer, ShardCheck check);

  [[nodiscard]] const io::Path& folder() const { return folder_; }
  [[nodiscard]] const Describer& describer() const { return describer_; }
  // Writes a new shard, from any thread of any rank. The first rank must then be told of it by `add`.
  [[nodiscard]] ShardSummary write(const io::Shard& shard) const;

  // The rest is for the first rank.
  void add(ShardSummary summary);
  // Makes room for this many more images.
  void reserve(std::size_t images) { places_.reserve(places_.size() + images); }
  [[nodiscard]] const std::vector<ShardSummary>& shards() const { return shards_; }
  [[nodiscard]] bool holds(std::uint64_t content) const { return places_.contains(content); }
  [[nodiscard]] Place place(std::uint64_t content) const { return places_.at(content); }
  [[nodiscard]] io::ImageStatus status(std::uint64_t content) const;
  [[nodiscard]] std::string reason(std::uint64_t content) const;
  // Its descriptors of all feature types.
  [[nodiscard]] std::size_t points(std::uint64_t content) const;

 private:
  [[nodiscard]] ShardSummary examine(const std::string& name, ShardCheck check) const;

  io::Path folder_;
  Describer describer_;
  std::vector<ShardSummary> shards_;
  std::unordered_map<std::uint64_t, Place> places_;
};

}  // namespace imk
