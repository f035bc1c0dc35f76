#pragma once

#include "io/error.hpp"
#include "pipeline/rows/shard_inventory.hpp"

namespace imk {

// A shard's descriptors are not what was written. A job that starts with ShardCheck::kWhole rebuilds it.
struct DamagedShard : io::Error {
  explicit DamagedShard(const io::DamagedFile& damage)
      : io::Error("{}; run the same command again to rebuild it", damage.what()) {}
};

// Reads the descriptors of the dataset's images, which it knows by their numbers. It takes 4 bytes an image on each
// rank, and 4 for each feature type.
class FeatureStore {
 public:
  // Collective. The first rank gives the content of each image.
  FeatureStore(const Job& job, const ShardInventory& inventory, const Contents& images);
  // The same shards, as if they held only the descriptors of these extractors.
  [[nodiscard]] FeatureStore narrowed(const std::vector<std::string>& extractors) const;

  [[nodiscard]] const Describer& describer() const { return describer_; }
  [[nodiscard]] std::size_t feature_count() const { return describer_.types().size(); }
  [[nodiscard]] std::size_t count(std::size_t image, std::size_t feature) const {
    return counts_[serials_[image] * layout_.features.size() + shown_[feature]];
  }

  // Positions in `images`, shard after shard.
  [[nodiscard]] std::vector<std::uint32_t> stored_order(const Indices& images) const;
  // Those positions, cut between shards into batches of at least `size`, but for the last.
  [[nodiscard]] std::vector<Indices> batches(const Indices& images, std::size_t size = 1) const;
  // Calls `visit(position, image)` for the positions of one batch, in its order. For any thread. Throws DamagedShard.
  void read(const Indices& images, std::span<const std::size_t> batch,
            const std::function<void(std::size_t, const StoredImage&)>& visit) const;

 private:
  [[nodiscard]] std::size_t shard_of(std::size_t image) const;
  // Changes `slots` to the images' places in the result.
  [[nodiscard]] io::Shard load(std::size_t shard, Indices& slots) const;

  io::Path folder_;
  Describer describer_;
  io::Shard layout_;  // an empty one, with every stored feature type
  Indices shown_;     // the places there of the describer's types
  // Shards are in order of name, since the order in which they were found differs between a job and its successor.
  std::vector<std::string> names_;
  std::vector<io::ShardAddresses> addresses_;
  // The slots of all shards are numbered through.
  std::vector<std::uint32_t> first_serials_{0};  // of each shard, and the total last
  std::vector<std::uint32_t> serials_;           // of each image
  std::vector<std::uint32_t> counts_;            // of descriptors, for each serial number and then each stored type
};

}  // namespace imk
