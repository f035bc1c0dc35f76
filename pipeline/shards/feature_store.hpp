#pragma once

#include "io/error.hpp"
#include "pipeline/runtime/node_arrays.hpp"
#include "pipeline/runtime/tasks.hpp"
#include "pipeline/shards/shard_inventory.hpp"

namespace imk {

// A shard's descriptors fail their checksum. A job that starts with ShardCheck::kWhole rebuilds the shard.
struct DamagedShard : io::Error {
  explicit DamagedShard(const io::DamagedFile& damage)
      : io::Error("{}; run the same command again to rebuild it", damage.what()) {}
};

// Positions in a list of images, cut into batches.
struct Batches {
  [[nodiscard]] std::span<const std::size_t> operator[](std::size_t batch) const {
    return positions.subspan(ranges[batch].first, ranges[batch].size());
  }
  // One task for each batch, with the batch's number of images as its cost.
  [[nodiscard]] Tasks tasks(std::string title) const;

  Shared<std::size_t> positions;
  std::vector<Range> ranges;
};

// Reads the descriptors of the dataset's images from the shards. A stored image has a slot in its shard, and a serial
// number that counts the slots of all shards. The tables are held once per node.
class FeatureStore {
 public:
  // Collective. Each rank passes the content hashes of its block of the images. Only stored images may be read.
  FeatureStore(const Job& job, const ShardInventory& inventory, std::span<const std::uint64_t> local_images);
  // A view of the same shards with the feature types of one setting, including their discriminative variants.
  [[nodiscard]] FeatureStore for_setting(const Options& options) const;

  [[nodiscard]] const Describer& describer() const { return describer_; }
  [[nodiscard]] std::size_t feature_count() const { return describer_.types().size(); }
  [[nodiscard]] std::size_t count(std::size_t image, std::size_t feature) const {
    return counts_[serials_[image] * layout_.features.size() + visible_types_[feature]];
  }

  // The positions in `images`, sorted by serial number.
  [[nodiscard]] Indices stored_order(Images images) const;
  // Collective. Cuts stored_order into batches that end with a shard. All but the last have at least `size` images.
  [[nodiscard]] Batches batches(mpi::World& world, Images images, std::size_t size = 1) const;

  // Calls `visit(position, image)` for each position of one batch, in order. Thread-safe. Throws DamagedShard.
  void read(Images images, std::span<const std::size_t> batch,
            const std::function<void(std::size_t, const StoredImage&)>& visit) const;
  // Appends one stored image after the other to `shard`, with its status but without its content hash. Thread-safe.
  void append_to(io::Shard& shard, Images images) const;

 private:
  [[nodiscard]] std::size_t shard_of(std::size_t image) const;
  // Reads the images in `slots` of a shard, and changes `slots` to their slots in the result.
  [[nodiscard]] io::Shard load(std::size_t shard, Indices& slots) const;

  io::Path folder_;
  Describer describer_;
  io::Shard layout_;       // an empty shard, with every stored feature type
  Indices visible_types_;  // the positions in `layout_` of the describer's stored types
  // The name and addresses of each shard. They are sorted by name, so that a resumed job has the same order.
  NodeRecords<std::pair<std::string, io::ShardAddresses>> files_;
  Shared<std::uint32_t> first_serials_;  // of each shard, and then the total
  Shared<std::uint32_t> serials_;        // of each image
  Shared<std::int8_t> statuses_;         // of each serial number
  Shared<std::uint32_t> counts_;         // descriptor counts: serial numbers x stored types
};

}  // namespace imk
