#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "io/system/files.hpp"

namespace imk::io {

// The descriptors of one feature type for the images of a shard, end to end.
struct ShardFeatures {
  std::string name;
  std::size_t dimension = 0;
  // If positive, descriptors are whole multiples of this, and `steps` holds them, a byte each, instead of `values`.
  float quantum = 0;

  std::vector<std::uint64_t> offsets{0};
  std::vector<float> values;
  std::vector<std::int8_t> steps;
  std::vector<float> positions;  // x / width - 1/2 and y / height - 1/2 of each descriptor

  void append(std::span<const float> descriptors, std::span<const float> their_positions);
  void append(std::span<const std::int8_t> their_steps, std::span<const float> their_positions);
  [[nodiscard]] std::size_t count(std::size_t image) const { return offsets[image + 1] - offsets[image]; }
  void copy(std::size_t row, float* out) const;
};

enum class ImageStatus : std::int8_t { kOk, kNoPoints, kSkipped };

// What is known of some images or sets beside their descriptors. A bag has a row for each member.
struct InputTable {
  std::vector<std::uint64_t> contents;
  std::vector<std::string> kinds;       // "color" or "gray"; or the encoder that a set's file names. Empty if unknown.
  std::vector<float> sizes;             // an image's side, or the root mean square of a set's values; 0 if unknown
  std::vector<std::int8_t> signatures;  // end to end, or none

  void append(const InputTable& more);
  static auto fields(auto& self) { return std::tie(self.contents, self.kinds, self.sizes, self.signatures); }
};

struct Shard {
  std::vector<std::uint64_t> contents;  // each image's content hash
  std::vector<std::int8_t> statuses;
  std::vector<std::string> reasons;
  std::vector<ShardFeatures> features;
  InputTable inputs;  // format 4 has only the signatures of single images, and earlier formats nothing
};

// Where a shard's arrays begin in its file: the images' checksums, then each feature type's descriptors and positions.
// Empty for a file that can only be read whole.
using ShardAddresses = std::vector<std::uint64_t>;

ShardAddresses write_shard(const Path& path, const Shard& shard);

// For all of these, `shard` arrives with the names, dimensions and quanta of its features. They throw DamagedFile.
Shard read_shard(const Path& path, Shard shard);
// All but the descriptors and their positions.
Shard read_shard_head(const Path& path, Shard shard, ShardAddresses& addresses);
// Adds the descriptors and positions of the images in `slots`, in that order. `shard` arrives with the offsets of all
// images, and leaves with those of these. It reads no other image, and does not wait for other threads.
Shard read_shard_images(const Path& path, Shard shard, const ShardAddresses& addresses,
                        std::span<const std::size_t> slots);

}  // namespace imk::io
