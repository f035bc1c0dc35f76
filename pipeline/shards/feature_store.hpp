#pragma once

#include "io/error.hpp"
#include "pipeline/runtime/node_arrays.hpp"
#include "pipeline/runtime/tasks.hpp"
#include "pipeline/shards/shard_inventory.hpp"

namespace imk {

// A shard's descriptors are not what was written. A job that starts with ShardCheck::kWhole rebuilds it.
struct DamagedShard : io::Error {
  explicit DamagedShard(const io::DamagedFile& damage)
      : io::Error("{}; run the same command again to rebuild it", damage.what()) {}
};

// Positions in a list of images, cut into batches.
struct Batches {
  [[nodiscard]] std::span<const std::size_t> operator[](std::size_t batch) const {
    return positions.subspan(ranges[batch].first, ranges[batch].size());
  }
  // A task for each, which costs its number of images.
  [[nodiscard]] Tasks tasks(std::string title) const;

  Shared<std::size_t> positions;
  std::vector<Range> ranges;
};

// Reads the descriptors of the dataset's images, which it knows by their numbers. Its tables are held once a node.
class FeatureStore {
 public:
  // Collective. `images` are the contents of all of them.
  FeatureStore(const Job& job, const ShardInventory& inventory, std::span<const std::uint64_t> images);
  // The same shards, as if they held only the features of one setting, and with that setting's twins.
  [[nodiscard]] FeatureStore for_setting(const Options& options) const;

  [[nodiscard]] const Describer& describer() const { return describer_; }
  [[nodiscard]] std::size_t feature_count() const { return describer_.types().size(); }
  [[nodiscard]] std::size_t count(std::size_t image, std::size_t feature) const {
    return counts_[serials_[image] * layout_.features.size() + shown_[feature]];
  }

  // Positions in `images`, shard after shard.
  [[nodiscard]] Indices stored_order(Images images) const;
  // Collective. Those positions, cut between shards into batches of at least `size`, but for the last.
  [[nodiscard]] Batches batches(mpi::World& world, Images images, std::size_t size = 1) const;

  // Calls `visit(position, image)` for the positions of one batch, in its order. For any thread. Throws DamagedShard.
  void read(Images images, std::span<const std::size_t> batch,
            const std::function<void(std::size_t, const StoredImage&)>& visit) const;

 private:
  [[nodiscard]] std::size_t shard_of(std::size_t image) const;
  // Changes `slots` to the images' places in the result.
  [[nodiscard]] io::Shard load(std::size_t shard, Indices& slots) const;

  io::Path folder_;
  Describer describer_;
  io::Shard layout_;  // an empty one, with every stored feature type
  Indices shown_;     // the places there of the describer's stored types
  // Shards are in order of name, since the order in which they were found differs between a job and its successor.
  NodeRecords<std::pair<std::string, io::ShardAddresses>> files_;
  Shared<std::uint32_t> first_serials_;  // of each shard, and the total last
  Shared<std::uint32_t> serials_;        // of each image
  Shared<std::uint32_t> counts_;         // of descriptors, for each serial number and then each stored type
};

}  // namespace imk
