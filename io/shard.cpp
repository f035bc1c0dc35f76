#include "io/shard.hpp"

#include <algorithm>

#include "io/stored_file.hpp"

namespace imk::io {

void ShardFeatures::append(std::span<const float> descriptors, std::span<const float> their_positions) {
  offsets.push_back(offsets.back() + descriptors.size() / dimension);
  positions.insert(positions.end(), their_positions.begin(), their_positions.end());
  if (quantum == 0) {
    values.insert(values.end(), descriptors.begin(), descriptors.end());
    return;
  }
  const std::size_t first = steps.size();
  steps.resize(first + descriptors.size());
  std::transform(descriptors.begin(), descriptors.end(), steps.data() + first, [scale = 1 / quantum](float value) {
    const int rounded = static_cast<int>(value * scale + 1024.5F) - 1024;  // truncation rounds down above zero
    return static_cast<std::int8_t>(std::clamp(rounded, -127, 127));
  });
}

void ShardFeatures::copy(std::size_t row, float* out) const {
  if (quantum == 0) {
    std::copy_n(values.data() + row * dimension, dimension, out);
    return;
  }
  const std::int8_t* from = steps.data() + row * dimension;
  std::transform(from, from + dimension, out,
                 [step = quantum](std::int8_t count) { return static_cast<float>(count) * step; });
}

void write_shard(const Path& path, const Shard& shard) {
  FileWriter file(path, "shard");
  file.write("content", shard.contents);
  file.write("status", shard.statuses);
  file.write("reason", shard.reasons);
  for (const ShardFeatures& features : shard.features) {
    const std::size_t rows = features.offsets.back();
    file.attribute(features.name + "_quantum", static_cast<double>(features.quantum));
    if (features.quantum > 0) {
      file.write(features.name + "/descriptors", features.steps, {rows, features.dimension});
    } else {
      file.write(features.name + "/descriptors", features.values, {rows, features.dimension});
    }
    file.write(features.name + "/positions", features.positions, {rows, 2});
    file.write(features.name + "/offsets", features.offsets);
  }
  file.commit();
}

Shard read_shard(const Path& path, Shard shard) {
  const FileReader file(path, "shard");
  shard.contents = file.read<std::uint64_t>("content");
  shard.statuses = file.read<std::int8_t>("status");
  shard.reasons = file.texts("reason");
  for (ShardFeatures& features : shard.features) {
    if (features.quantum > 0) {
      features.steps = file.read<std::int8_t>(features.name + "/descriptors");
    } else {
      features.values = file.read<float>(features.name + "/descriptors");
    }
    features.positions = file.read<float>(features.name + "/positions");
    features.offsets = file.read<std::uint64_t>(features.name + "/offsets");
  }
  return shard;
}

}  // namespace imk::io
