#include "io/store/shard.hpp"

#include <fcntl.h>

#include <algorithm>
#include <utility>

#include "io/error.hpp"
#include "io/hash.hpp"
#include "io/store/stored_file.hpp"

namespace imk::io {
namespace {

constexpr const char* kKind = "shard";
constexpr int kChecksumsSince = 2;  // the format version that added a checksum for each image
constexpr int kSignaturesSince = 4, kInputsSince = 5;
constexpr std::size_t kPositionBytes = 2 * sizeof(float);

std::size_t descriptor_bytes(const ShardFeatures& features) {
  return features.dimension * (features.quantum > 0 ? 1 : sizeof(float));
}

std::uint64_t checksum_of(const Shard& shard, std::size_t slot) {
  std::uint64_t checksum = 0;
  for (const ShardFeatures& features : shard.features) {
    const auto add = [&](std::span<const std::byte> rows, std::size_t row_bytes) {
      checksum =
          hash_bytes(rows.subspan(features.offsets[slot] * row_bytes, features.count(slot) * row_bytes), checksum);
    };
    add(features.quantum > 0 ? std::as_bytes(std::span(features.steps)) : std::as_bytes(std::span(features.values)),
        descriptor_bytes(features));
    add(std::as_bytes(std::span(features.positions)), kPositionBytes);
  }
  return checksum;
}

template <class File>
ShardAddresses addresses_in(const File& file, const Shard& shard) {
  std::vector<std::string> names{"checksum"};
  for (const ShardFeatures& features : shard.features) {
    names.insert(names.end(), {features.name + "/descriptors", features.name + "/positions"});
  }
  ShardAddresses addresses;
  for (const std::string& name : names) {
    const auto address = file.address(name);
    if (!address) return {};
    addresses.push_back(*address);
  }
  return addresses;
}

template <class T>
std::vector<T> read_counted(const FileReader& file, const std::string& name) {
  std::vector<T> values = file.read<T>(name);
  count_bytes_read(values.size() * sizeof(T));
  return values;
}

void read_head(const FileReader& file, Shard& shard) {
  shard.contents = read_counted<std::uint64_t>(file, "content");
  shard.statuses = read_counted<std::int8_t>(file, "status");
  shard.reasons = file.texts("reason");
  InputTable& inputs = shard.inputs;
  if (file.version() >= kSignaturesSince) inputs.signatures = read_counted<std::int8_t>(file, "signature");
  if (file.version() >= kInputsSince) {
    inputs.contents = read_counted<std::uint64_t>(file, "input_content");
    inputs.kinds = file.texts("input_kind");
    inputs.sizes = read_counted<float>(file, "input_size");
  } else if (!inputs.signatures.empty()) {
    inputs.contents = shard.contents;
    inputs.kinds.resize(shard.contents.size());
    inputs.sizes.resize(shard.contents.size());
  }
  for (ShardFeatures& features : shard.features) {
    features.offsets = read_counted<std::uint64_t>(file, features.name + "/offsets");
  }
}

// Reads a shard as plain bytes, since HDF5 would let only one thread of a rank read at a time.
class ShardFile {
 public:
  explicit ShardFile(const Path& path) : path_(path), file_(path, O_RDONLY) {
    if (file_.get() >= 0) return;
    if (errno == ENOENT) throw DamagedFile("{}: the file is missing", path_.string());
    fail_to_read(path_, errno);
  }

  [[noreturn]] void fail() const { throw DamagedFile("{}: the file is damaged", path_.string()); }

  void read(std::uint64_t address, std::span<std::byte> bytes) const {
    try {
      if (!read_at(file_, address, bytes)) fail();
    } catch (const std::system_error& error) {
      fail_to_read(path_, error.code().value());
    }
  }

  // Reads the rows of the images in `slots` into `rows`, concatenated. Consecutive slots take a single read.
  void read_rows(std::uint64_t address, const std::vector<std::uint64_t>& offsets, std::span<const std::size_t> slots,
                 std::span<std::byte> rows, std::size_t row_bytes) const {
    for (std::size_t first = 0, last = 1; first < slots.size(); first = last++) {
      while (last < slots.size() && slots[last] == slots[last - 1] + 1) ++last;
      const std::size_t size = (offsets[slots[last - 1] + 1] - offsets[slots[first]]) * row_bytes;
      read(address + offsets[slots[first]] * row_bytes, rows.first(size));
      rows = rows.subspan(size);
    }
  }

 private:
  const Path& path_;
  Descriptor file_;
};

}  // namespace

void ShardFeatures::append(std::span<const float> descriptors, std::span<const float> new_positions) {
  offsets.push_back(offsets.back() + descriptors.size() / dimension);
  positions.insert(positions.end(), new_positions.begin(), new_positions.end());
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

void ShardFeatures::append(std::span<const std::int8_t> new_steps, std::span<const float> new_positions) {
  offsets.push_back(offsets.back() + new_steps.size() / dimension);
  positions.insert(positions.end(), new_positions.begin(), new_positions.end());
  steps.insert(steps.end(), new_steps.begin(), new_steps.end());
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

void InputTable::append(const InputTable& more) {
  contents.insert(contents.end(), more.contents.begin(), more.contents.end());
  kinds.insert(kinds.end(), more.kinds.begin(), more.kinds.end());
  sizes.insert(sizes.end(), more.sizes.begin(), more.sizes.end());
  signatures.insert(signatures.end(), more.signatures.begin(), more.signatures.end());
}

ShardAddresses write_shard(const Path& path, const Shard& shard) {
  FileWriter file(path, kKind);
  file.write("content", shard.contents);
  file.write("status", shard.statuses);
  file.write("reason", shard.reasons);
  const auto& [contents, kinds, sizes, signatures] = shard.inputs;
  file.write("input_content", contents);
  file.write("input_kind", kinds);
  file.write("input_size", sizes);
  file.write("signature", signatures, {contents.size(), signatures.size() / std::max<std::size_t>(1, contents.size())});
  std::vector<std::uint64_t> checksums;
  for (std::size_t slot = 0; slot < shard.contents.size(); ++slot) checksums.push_back(checksum_of(shard, slot));
  file.write("checksum", checksums);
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
  ShardAddresses addresses = addresses_in(file, shard);
  file.commit();
  return addresses;
}

Shard read_shard(const Path& path, Shard shard) {
  const FileReader file(path, kKind);
  read_head(file, shard);
  for (ShardFeatures& features : shard.features) {
    if (features.quantum > 0) {
      features.steps = read_counted<std::int8_t>(file, features.name + "/descriptors");
    } else {
      features.values = read_counted<float>(file, features.name + "/descriptors");
    }
    features.positions = read_counted<float>(file, features.name + "/positions");
  }
  if (file.version() >= kChecksumsSince) read_counted<std::uint64_t>(file, "checksum");
  return shard;
}

Shard read_shard_head(const Path& path, Shard shard, ShardAddresses& addresses) {
  const FileReader file(path, kKind);
  read_head(file, shard);
  addresses = file.version() >= kChecksumsSince ? addresses_in(file, shard) : ShardAddresses();
  return shard;
}

Shard read_shard_images(const Path& path, Shard shard, const ShardAddresses& addresses,
                        std::span<const std::size_t> slots) {
  const ShardFile file(path);
  for (std::size_t f = 0; f < shard.features.size(); ++f) {
    ShardFeatures& features = shard.features[f];
    const std::vector<std::uint64_t> stored = std::exchange(features.offsets, {0});
    for (const std::size_t slot : slots) {
      features.offsets.push_back(features.offsets.back() + stored[slot + 1] - stored[slot]);
    }
    const std::size_t rows = features.offsets.back();
    features.steps.resize(features.quantum > 0 ? rows * features.dimension : 0);
    features.values.resize(features.quantum > 0 ? 0 : rows * features.dimension);
    features.positions.resize(2 * rows);
    const auto descriptors = features.quantum > 0 ? std::as_writable_bytes(std::span(features.steps))
                                                  : std::as_writable_bytes(std::span(features.values));
    file.read_rows(addresses[1 + 2 * f], stored, slots, descriptors, descriptor_bytes(features));
    file.read_rows(addresses[2 + 2 * f], stored, slots, std::as_writable_bytes(std::span(features.positions)),
                   kPositionBytes);
  }
  const auto [first, last] = std::minmax_element(slots.begin(), slots.end());
  std::vector<std::uint64_t> checksums(*last + 1 - *first);
  file.read(addresses[0] + *first * sizeof(std::uint64_t), std::as_writable_bytes(std::span(checksums)));
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (checksum_of(shard, i) != checksums[slots[i] - *first]) file.fail();
  }
  return shard;
}

}  // namespace imk::io
