#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "io/files.hpp"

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
  [[nodiscard]] std::size_t count(std::size_t image) const { return offsets[image + 1] - offsets[image]; }
  void copy(std::size_t row, float* out) const;
};

enum class ImageStatus : std::int8_t { kOk, kNoPoints, kSkipped };

struct Shard {
  std::vector<std::uint64_t> contents;  // each image's content hash
  std::vector<std::int8_t> statuses;
  std::vector<std::string> reasons;
  std::vector<ShardFeatures> features;
};

void write_shard(const Path& path, const Shard& shard);
// `shard` arrives with the names, dimensions and quanta of its features. Throws DamagedFile.
Shard read_shard(const Path& path, Shard shard);

}  // namespace imk::io
