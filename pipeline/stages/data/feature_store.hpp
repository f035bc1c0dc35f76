#pragma once

#include <unordered_map>

#include "pipeline/model/describer.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

// Images, named by their content hashes.
using Contents = std::vector<std::uint64_t>;

// What every rank knows of a shard.
struct ShardSummary {
  std::string name;
  Contents contents;
  std::vector<std::int8_t> statuses;
  std::vector<std::string> reasons;   // none if no image was skipped
  std::vector<std::uint32_t> counts;  // of descriptors, for each image and then each feature type

  static auto fields(auto& self) {
    return std::tie(self.name, self.contents, self.statuses, self.reasons, self.counts);
  }
};
ShardSummary summarize(std::string name, const io::Shard& shard);

// The shards of a run that belong to one set of extraction options.
class FeatureStore {
 public:
  // Collective. Reads every such shard in `folder`, and deletes any that is damaged.
  FeatureStore(Job& job, io::Path folder, Describer describer);

  [[nodiscard]] const Describer& describer() const { return describer_; }
  [[nodiscard]] std::size_t feature_count() const { return describer_.types().size(); }

  [[nodiscard]] bool holds(std::uint64_t content) const { return places_.contains(content); }
  [[nodiscard]] io::ImageStatus status(std::uint64_t content) const;
  [[nodiscard]] std::string reason(std::uint64_t content) const;
  [[nodiscard]] std::size_t count(std::uint64_t content, std::size_t feature) const;

  // Writes a new shard, from any thread. All ranks must then be told of it by `add`.
  [[nodiscard]] ShardSummary write(const io::Shard& shard) const;
  void add(ShardSummary summary);
  // Makes room for this many more.
  void reserve(std::size_t shards, std::size_t images);

  // Positions in `images`, cut between shards into batches of at least `size`, but for the last.
  [[nodiscard]] std::vector<Indices> batches(const Contents& images, std::size_t size = 1) const;
  // Calls `visit(position, image)` for the positions of one batch. For any thread.
  void read(const Contents& images, const Indices& batch,
            const std::function<void(std::size_t, const StoredImage&)>& visit) const;

 private:
  struct Place {
    std::uint32_t shard = 0, slot = 0;
  };

  io::Path folder_;
  Describer describer_;
  std::vector<ShardSummary> shards_;
  std::unordered_map<std::uint64_t, Place> places_;
};

}  // namespace imk
