#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>

#include "io/system/files.hpp"

namespace imk::io {

using Coordinates = std::vector<std::array<double, 2>>;

// Reads one set of descriptors from any source. A bad set throws BadImage, whose message says how to fix it.
class SetFile {
 public:
  SetFile() = default;
  SetFile(const SetFile&) = delete;
  SetFile& operator=(const SetFile&) = delete;
  virtual ~SetFile() = default;

  [[nodiscard]] std::size_t rows() const { return rows_; }
  [[nodiscard]] std::size_t width() const { return width_; }
  // The x and y of each row, or empty if the file has none.
  [[nodiscard]] virtual Coordinates coordinates() const { return {}; }

  // The name of the network that produced the descriptors, if the file states it.
  [[nodiscard]] virtual std::string encoder() const { return ""; }
  // Ignores all rows after the first `rows`.
  void keep_first(std::size_t rows) { rows_ = std::min(rows_, rows); }
  // Fills `values` with the rows from `first` on.
  void read(std::size_t first, std::span<float> values) const;
  // Passes all rows to `take`, a few megabytes at a time. Returns a hash of the values that is the same in any format.
  std::uint64_t stream(const std::function<void(std::span<const float>)>& take) const;

 protected:
  // Accepts the shapes (n, d) and (d), also with leading dimensions of 1.
  void set_shape(std::vector<std::size_t> shape);

 private:
  virtual void read_rows(std::size_t first, std::span<float> values) const = 0;

  std::size_t rows_ = 0, width_ = 0;
};

// A view of floats in memory, which must outlive the view.
class SetInMemory : public SetFile {
 public:
  SetInMemory(std::span<const float> values, std::size_t width) : values_(values) {
    set_shape({values.size() / width, width});
  }

 private:
  void read_rows(std::size_t first, std::span<float> values) const override;

  std::span<const float> values_;
};

// Fills `bytes` from an offset of a file.
using ReadAt = std::function<void(std::uint64_t offset, std::span<std::byte> bytes)>;

bool starts_as_npy(std::span<const std::byte> start);
std::unique_ptr<SetFile> open_npy(ReadAt read_at, std::uint64_t size);

// Whether the HDF5 file holds a single set: /features or /feats, perhaps /coords, and no /offsets.
bool holds_one_set(const Path& file);
std::unique_ptr<SetFile> open_hdf5_set(const Path& file);
std::unique_ptr<SetFile> open_hdf5_set(std::span<const std::byte> file);
// Opens `count` rows of a file's /descriptors, from row `first`, as one set.
std::unique_ptr<SetFile> open_descriptor_rows(const Path& file, std::size_t first, std::size_t count);

}  // namespace imk::io
