#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>

#include "io/system/files.hpp"

namespace imk::io {

using Coordinates = std::vector<std::array<double, 2>>;

// One set of descriptors, wherever it lies. What is wrong with it throws BadImage, with the fix.
class SetFile {
 public:
  SetFile() = default;
  SetFile(const SetFile&) = delete;
  SetFile& operator=(const SetFile&) = delete;
  virtual ~SetFile() = default;

  [[nodiscard]] std::size_t rows() const { return rows_; }
  [[nodiscard]] std::size_t width() const { return width_; }
  // Of each row, or none.
  [[nodiscard]] virtual Coordinates coordinates() const { return {}; }

  // The network that its file says it came from, if it says so.
  [[nodiscard]] virtual std::string encoder() const { return ""; }
  // As if it had no more than these.
  void keep_first(std::size_t rows) { rows_ = std::min(rows_, rows); }
  // Fills `values` with the rows from `first` on.
  void read(std::size_t first, std::span<float> values) const;
  // Gives `take` all rows, a few megabytes at a time. Returns the hash of their values, whatever the file's format.
  std::uint64_t stream(const std::function<void(std::span<const float>)>& take) const;

 protected:
  // It takes n x d, one vector of d, and either with leading dimensions of 1.
  void set_shape(std::vector<std::size_t> shape);

 private:
  virtual void read_rows(std::size_t first, std::span<float> values) const = 0;

  std::size_t rows_ = 0, width_ = 0;
};

// Floats that are in memory already, and stay there meanwhile.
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

// A file with /features or /feats, and perhaps /coords; by its path, or by its bytes.
bool holds_one_set(const Path& file);
std::unique_ptr<SetFile> open_hdf5_set(const Path& file);
std::unique_ptr<SetFile> open_hdf5_set(std::span<const std::byte> file);
// Some rows of a file's /descriptors.
std::unique_ptr<SetFile> open_descriptor_rows(const Path& file, std::size_t first, std::size_t count);

}  // namespace imk::io
