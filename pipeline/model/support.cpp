#include "pipeline/model/support.hpp"

#include <algorithm>

#include "pipeline/arrays/simd.hpp"

namespace imk {
namespace {

constexpr std::size_t kByteBits = 8;
// The IM kernel is a sum over centers, so 8-bit encodings are restored a few centers at a time, to stay in the cache.
constexpr std::size_t kSliceFloats = 260;

}  // namespace

Shared<std::byte> private_memory(std::size_t size, const std::function<void(std::byte*)>& fill) {
  Bytes bytes(size);
  fill(bytes.data());
  return Shared<std::byte>(std::move(bytes));
}

Support::Support(const Encodings& encodings, KernelKind kind, std::size_t dimension, std::size_t bits)
    : rounded_(bits == kByteBits) {
  for (const Encoding& one : encodings) offsets_.push_back(offsets_.back() + one.size());
  if (rounded_) scales_ = scales_of(kind, encodings, dimension);
  data_ = private_memory(offsets_.back() * bits / kByteBits, [&](std::byte* data) {
    for (std::size_t i = 0; i < encodings.size(); ++i) {
      if (rounded_) {
        round_encoding(encodings[i], scales_, dimension,
                       {reinterpret_cast<std::uint8_t*>(data) + offsets_[i], encodings[i].size()});
      } else {
        std::copy(encodings[i].begin(), encodings[i].end(), reinterpret_cast<float*>(data) + offsets_[i]);
      }
    }
  });
}

Support::Support(const io::FileReader& file, const std::string& group, std::size_t bits, const SupportMemory& memory)
    : rounded_(bits == kByteBits), offsets_(file.read<std::size_t>(group + "/offsets")) {
  if (rounded_) scales_ = {file.read<float>(group + "/mean"), file.read<float>(group + "/deviation")};
  const std::size_t count = offsets_.back();
  data_ = memory(count * bits / kByteBits, [&](std::byte* data) {
    if (rounded_) {
      file.read_into(group + "/bytes", std::span(data, count));
    } else {
      file.read_into(group + "/values", std::span(reinterpret_cast<float*>(data), count));
    }
  });
}

void Support::write(io::FileWriter& file, const std::string& group) const {
  if (rounded_) {
    file.write(group + "/bytes", values<std::byte>());
    file.write(group + "/mean", scales_.mean);
    file.write(group + "/deviation", scales_.deviation);
  } else {
    file.write(group + "/values", values<float>());
  }
  file.write(group + "/offsets", offsets_);
}

Encodings Support::restored(Range rows, std::size_t first, std::size_t count, std::size_t dimension) const {
  const auto bytes_of = [&](std::size_t row) {
    const auto rest = encoding<std::uint8_t>(row).subspan(first);
    return rest.first(std::min(count, rest.size()));
  };
  std::size_t total = 0;
  for (std::size_t row = rows.first; row < rows.last; ++row) total += bytes_of(row).size();
  thread_local Scratch scratch;
  float* out = scratch.floats(total);
  Encodings encodings;
  for (std::size_t row = rows.first; row < rows.last; ++row) {
    const auto bytes = bytes_of(row);
    if (row + 2 < rows.last) __builtin_prefetch(bytes_of(row + 2).data());
    restore_vectors(bytes, first, scales_, dimension, out);
    encodings.emplace_back(out, bytes.size());
    out += bytes.size();
  }
  return encodings;
}

void Support::add_kernel_values(const Kernel& kernel, Range rows, GramBlock block) const {
  if (rounded_ && kernel.kind == KernelKind::kIntermediate) return add_in_slices(kernel, rows, block);
  Encodings encodings;
  if (rounded_) {
    encodings = restored(rows, 0, SIZE_MAX, block.dimension);
  } else {
    for (std::size_t row = rows.first; row < rows.last; ++row) encodings.push_back(encoding<float>(row));
  }
  block.rows = encodings;
  add_gram_block(kernel, block);
}

void Support::add_in_slices(const Kernel& kernel, Range rows, GramBlock block) const {
  const std::size_t width = block.dimension + 1, floats = scales_.mean.size(), slice = round_up(kSliceFloats, width);
  const auto whole_columns = block.columns;
  Kernel summed = kernel;
  summed.raw = true;
  if (!kernel.raw) block.weight *= static_cast<double>(width) / static_cast<double>(floats);
  for (std::size_t first = 0; first < floats; first += slice) {
    const std::size_t count = std::min(slice, floats - first);
    Encodings columns;
    for (const Encoding& column : whole_columns) columns.push_back(column.subspan(first, count));
    const Encodings encodings = restored(rows, first, count, block.dimension);
    block.rows = encodings;
    block.columns = columns;
    add_gram_block(summed, block);
  }
}

}  // namespace imk
