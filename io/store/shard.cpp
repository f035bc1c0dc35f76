#include "io/store/shard.hpp"

#include <fcntl.h>

#include <algorithm>
#include <utility>

#include "io/error.hpp"
#include "io/hash.hpp"
#include "io/store/record.hpp"

namespace imk::io {
namespace {

constexpr const char* kKind = "shard";
constexpr int kChecksumsSince = 2;  // the format version that added a checksum for each image
constexpr int kSignaturesSince = 4, kInputsSince = 5;

// Calls `visit(features, suffix, rows)` for each array of a shard that has a row for each descriptor, in the order of
// ShardAddresses. The array's dataset is the feature type's name followed by `suffix`.
void for_each_array(Like<Shard> auto& shard, const auto& visit) {
  for (auto& features : shard.features) {
    visit(features, "/descriptors", features.descriptors);
    if (features.grid.empty()) visit(features, "/positions", features.positions);
  }
}

std::span<const std::byte> bytes_of_image(const ShardFeatures& features, const PackedRows& rows, std::size_t slot) {
  const std::size_t row_bytes = rows.layout().bytes();
  return std::span(rows.bytes).subspan(features.offsets[slot] * row_bytes, features.count(slot) * row_bytes);
}

std::uint64_t checksum_of(const Shard& shard, std::size_t slot) {
  std::uint64_t checksum = 0;
  for_each_array(shard, [&](const ShardFeatures& features, const char* /*suffix*/, const PackedRows& rows) {
    checksum = hash_bytes(bytes_of_image(features, rows, slot), checksum);
  });
  return checksum;
}

template <class File>
ShardAddresses addresses_in(const File& file, const Shard& shard) {
  std::vector<std::string> names{"checksum"};
  for_each_array(shard, [&](const ShardFeatures& features, const char* suffix, const PackedRows& /*rows*/) {
    names.push_back(features.name + suffix);
  });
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

  // Fills `rows` with those of the images in `slots`. Consecutive slots take a single read.
  void read_rows(std::uint64_t address, const std::vector<std::uint64_t>& offsets, std::span<const std::size_t> slots,
                 PackedRows& rows) const {
    const std::size_t row_bytes = rows.layout().bytes();
    std::size_t count = 0;
    for (const std::size_t slot : slots) count += offsets[slot + 1] - offsets[slot];
    rows.bytes.resize(count * row_bytes);
    std::span<std::byte> unread = rows.bytes;
    for (std::size_t first = 0, last = 1; first < slots.size(); first = last++) {
      while (last < slots.size() && slots[last] == slots[last - 1] + 1) ++last;
      const std::size_t size = (offsets[slots[last - 1] + 1] - offsets[slots[first]]) * row_bytes;
      read(address + offsets[slots[first]] * row_bytes, unread.first(size));
      unread = unread.subspan(size);
    }
  }

 private:
  const Path& path_;
  Descriptor file_;
};

}  // namespace

void ShardFeatures::append(std::span<const float> values, std::span<const std::int8_t> steps,
                           std::span<const float> new_positions) {
  offsets.push_back(offsets.back() + new_positions.size() / 2);
  descriptors.append(values);
  append_raw(descriptors.bytes, std::as_bytes(steps));
  if (grid.empty()) positions.append(new_positions);
}

void ShardFeatures::append(const ShardFeatures& other, std::size_t slot) {
  offsets.push_back(offsets.back() + other.count(slot));
  append_raw(descriptors.bytes, bytes_of_image(other, other.descriptors, slot));
  if (grid.empty()) append_raw(positions.bytes, bytes_of_image(other, other.positions, slot));
}

std::size_t ShardFeatures::row_bytes() const {
  return descriptors.layout().bytes() + (grid.empty() ? positions.layout().bytes() : 0);
}

// Every image has a whole grid, or for a bag several, so the grid repeats through all rows of the shard.
void ShardFeatures::unpack_positions(std::size_t first, std::size_t count, float* out) const {
  if (grid.empty()) return positions.unpack(first, count, out);
  for (std::size_t at = 2 * first % grid.size(); count > 0; --count, out += 2) {
    std::copy_n(&grid[at], 2, out);
    at = at + 2 == grid.size() ? 0 : at + 2;
  }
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
  for_each_array(shard, [&](const ShardFeatures& features, const char* suffix, const PackedRows& rows) {
    file.write(features.name + suffix, rows.layout().element, rows.bytes,
               {features.offsets.back(), rows.layout().columns});
  });
  // imk itself reads only the offsets. The rest tells other programs how to unpack the rows.
  for (const ShardFeatures& features : shard.features) {
    file.write(features.name + "/offsets", features.offsets);
    file.attribute(features.name + "_quantum", static_cast<double>(features.descriptors.quantum));
    if (!features.grid.empty()) file.write(features.name + "/grid", features.grid, {features.grid.size() / 2, 2});
    if (features.descriptors.packing != Packing::kLevels) continue;
    file.write(features.name + "/levels", kLevelValues);
    file.write(features.name + "/deviations", features.descriptors.deviations);
  }
  ShardAddresses addresses = addresses_in(file, shard);
  file.commit();
  return addresses;
}

Shard read_shard(const Path& path, Shard shard) {
  const FileReader file(path, kKind);
  read_head(file, shard);
  for_each_array(shard, [&](const ShardFeatures& features, const char* suffix, PackedRows& rows) {
    const std::string name = features.name + suffix;
    rows.bytes.resize(file.count(name) * rows.layout().value_bytes);
    file.read(name, rows.layout().element, rows.bytes);
    count_bytes_read(rows.bytes.size());
  });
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
  auto address = addresses.begin();  // of the checksums, which the arrays follow
  for_each_array(shard, [&](const ShardFeatures& features, const char* /*suffix*/, PackedRows& rows) {
    file.read_rows(*++address, features.offsets, slots, rows);
  });
  for (ShardFeatures& features : shard.features) {
    const std::vector<std::uint64_t> stored = std::exchange(features.offsets, {0});
    for (const std::size_t slot : slots) {
      features.offsets.push_back(features.offsets.back() + stored[slot + 1] - stored[slot]);
    }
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
