#pragma once

#include <functional>

#include "pipeline/kernels/rounding.hpp"
#include "pipeline/model/encoder.hpp"

namespace imk {

// Allocates `size` bytes and has `fill` write them. Processes that share memory can thus hold one copy, filled once.
using SupportMemory = std::function<Shared<std::byte>(std::size_t size, const std::function<void(std::byte*)>& fill)>;
Shared<std::byte> private_memory(std::size_t size, const std::function<void(std::byte*)>& fill);

// The encodings of a model's support images for one feature type, end to end, as floats or as a byte for each value.
class Support {
 public:
  Support(const Encodings& encodings, KernelKind kind, std::size_t dimension, std::size_t bits);
  Support(const io::FileReader& file, const std::string& group, std::size_t bits, const SupportMemory& memory);

  void write(io::FileWriter& file, const std::string& group) const;

  // Like add_gram_block, with the support images `rows` as the block's rows. Thread-safe.
  void add_kernel_values(const Kernel& kernel, Range rows, GramBlock block) const;
  // One image's encoding. Valid until this thread's next call of any Support.
  [[nodiscard]] Encoding encoding_of(std::size_t row, std::size_t dimension) const {
    return rounded_ ? restored({row, row + 1}, 0, SIZE_MAX, dimension)[0] : encoding<float>(row);
  }

 private:
  template <class T>
  [[nodiscard]] std::span<const T> values() const {
    return {reinterpret_cast<const T*>(data_.data()), offsets_.back()};
  }
  template <class T>
  [[nodiscard]] std::span<const T> encoding(std::size_t image) const {
    return values<T>().subspan(offsets_[image], offsets_[image + 1] - offsets_[image]);
  }
  void add_in_slices(const Kernel& kernel, Range rows, GramBlock block) const;
  // Up to `count` values of each of `rows`, from index `first`, as floats. Valid until this thread's next call.
  [[nodiscard]] Encodings restored(Range rows, std::size_t first, std::size_t count, std::size_t dimension) const;

  bool rounded_;
  Indices offsets_{0};
  ValueScales scales_;
  Shared<std::byte> data_;
};

}  // namespace imk
