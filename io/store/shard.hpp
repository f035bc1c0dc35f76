#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "io/store/packed_rows.hpp"
#include "io/system/files.hpp"

// A shard is an HDF5 file with the extracted descriptors of some images. An image's slot is its position in the shard.
namespace imk::io {

// The concatenated descriptors of one feature type for the images of a shard.
struct ShardFeatures {
  std::string name;
  PackedRows descriptors;
  PackedRows positions{.columns = 2};  // x / width - 1/2 and y / height - 1/2 of each descriptor
  // The positions of an image's descriptors, if all images have the same ones. `positions` then holds no rows.
  std::vector<float> grid;
  std::vector<std::uint64_t> offsets{0};  // each image's first row, and then the number of rows

  // Appends an image. Its descriptors are given as `values`, or else as `steps` that are already packed.
  void append(std::span<const float> values, std::span<const std::int8_t> steps, std::span<const float> new_positions);
  // Appends an image of another shard, as it is packed there.
  void append(const ShardFeatures& other, std::size_t slot);
  [[nodiscard]] std::size_t count(std::size_t image) const { return offsets[image + 1] - offsets[image]; }
  // The bytes of one descriptor with its position.
  [[nodiscard]] std::size_t row_bytes() const;
  // Writes the positions of `count` rows from row `first` on.
  void unpack_positions(std::size_t first, std::size_t count, float* out) const;
};

enum class ImageStatus : std::int8_t { kOk, kNoPoints, kSkipped };

// The properties of some images or sets, apart from their descriptors. A bag has a row for each member.
struct InputTable {
  std::vector<std::uint64_t> contents;  // content hashes
  std::vector<std::string> kinds;       // "color" or "gray"; or the encoder that a set's file names. Empty if unknown.
  std::vector<float> sizes;             // an image's side, or the root mean square of a set's values; 0 if unknown
  std::vector<std::int8_t> signatures;  // for finding near-copies; concatenated, or empty

  void append(const InputTable& more);
  static auto fields(auto& self) { return std::tie(self.contents, self.kinds, self.sizes, self.signatures); }
};

struct Shard {
  std::vector<std::uint64_t> contents;  // each image's content hash
  std::vector<std::int8_t> statuses;
  std::vector<std::string> reasons;
  std::vector<ShardFeatures> features;
  InputTable inputs;  // format 4 stores only the signatures of single images, and earlier formats nothing
};

// Where a shard's arrays begin in its file: the images' checksums, then each feature type's descriptors and, unless
// it has a grid, its positions. Empty for a file that can only be read whole.
using ShardAddresses = std::vector<std::uint64_t>;

ShardAddresses write_shard(const Path& path, const Shard& shard);

// In the three readers, `shard` must have the names and packings of its features. They throw DamagedFile.
Shard read_shard(const Path& path, Shard shard);
// Reads everything except the descriptors and their positions.
Shard read_shard_head(const Path& path, Shard shard, ShardAddresses& addresses);
// Reads only the descriptors and positions of the images in `slots`, in that order, without taking the HDF5 lock.
// `shard` must have the offsets of all images; the result has the offsets of the chosen images.
Shard read_shard_images(const Path& path, Shard shard, const ShardAddresses& addresses,
                        std::span<const std::size_t> slots);

}  // namespace imk::io
