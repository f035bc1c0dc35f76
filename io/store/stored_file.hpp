#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/store/format.hpp"
#include "io/system/files.hpp"

// imk's own HDF5 files. Each names its kind and format version, and each dataset carries a checksum.
namespace imk::io {

namespace h5 {
class Id;
}

std::string hdf5_version();

using Shape = std::vector<std::size_t>;

enum class Element { kFloat32, kFloat64, kInt8, kByte, kInt32, kInt64, kUint64, kFloat16, kText };
constexpr Element element_of(const float*) { return Element::kFloat32; }
constexpr Element element_of(const double*) { return Element::kFloat64; }
constexpr Element element_of(const std::int8_t*) { return Element::kInt8; }
constexpr Element element_of(const std::byte*) { return Element::kByte; }
constexpr Element element_of(const std::int32_t*) { return Element::kInt32; }
constexpr Element element_of(const std::int64_t*) { return Element::kInt64; }
constexpr Element element_of(const std::uint64_t*) { return Element::kUint64; }

// The layout of one row of a dataset. `columns` is 0 for a dataset of one dimension.
struct RowLayout {
  Element element = Element::kByte;
  std::size_t value_bytes = 1, columns = 0;

  [[nodiscard]] std::size_t bytes() const { return value_bytes * std::max<std::size_t>(1, columns); }
};

// Splits concatenated strings of a fixed width, and drops their padding of zeros.
std::vector<std::string> without_padding(std::string_view padded, std::size_t width);

class FileWriter {
 public:
  FileWriter(const Path& path, const std::string& kind);
  ~FileWriter();

  void attribute(const std::string& name, double value);
  void attribute(const std::string& name, int value);
  void attribute(const std::string& name, const std::string& value);

  // A name may hold slashes. Without a shape, the dataset has one dimension.
  template <class Values>
  void write(const std::string& name, const Values& values, const Shape& shape = {}) {
    write(name, element_of(values.data()), std::as_bytes(std::span(values)),
          shape.empty() ? Shape{values.size()} : shape);
  }
  void write(const std::string& name, const std::vector<std::string>& texts);
  void write(const std::string& name, Element element, std::span<const std::byte> bytes, const Shape& shape);

  // See FileReader::address.
  [[nodiscard]] std::optional<std::uint64_t> address(const std::string& name) const;

  // Allocates a dataset whose rows the caller writes after `close`, and returns its address. `checksum` is the sum of
  // the rows' hashes.
  std::uint64_t reserve(const std::string& name, const RowLayout& layout, std::size_t rows, std::uint64_t checksum);
  // Closes the file, and returns its temporary path.
  Path close();

  // Closes the file, and gives it its final name.
  void commit();

 private:
  void write_typed(const std::string& name, std::int64_t type, std::span<const std::byte> bytes, const Shape& shape);
  h5::Id create(const std::string& name, std::int64_t type, const Shape& shape, bool reserved);
  void attach(std::int64_t object, const std::string& name, std::int64_t type, const void* value);

  PendingFile pending_;
  std::unique_ptr<h5::Id> file_;
};

// Every method either returns exactly what was written, or throws: DamagedFile for altered data, and a plain InputError
// if the system cannot read the file.
class FileReader {
 public:
  FileReader(Path path, const std::string& kind);
  ~FileReader();

  [[nodiscard]] int version() const { return version_; }
  [[nodiscard]] double number(const std::string& attribute) const;
  [[nodiscard]] std::string text(const std::string& attribute) const;
  [[nodiscard]] Shape shape(const std::string& name) const;
  [[nodiscard]] std::size_t count(const std::string& name) const;
  // The file offset of a dataset's bytes, if they are stored contiguously and unfiltered.
  [[nodiscard]] std::optional<std::uint64_t> address(const std::string& name) const;

  template <class T>
  [[nodiscard]] std::vector<T> read(const std::string& name) const {
    std::vector<T> values(count(name));
    read(name, element_of(values.data()), std::as_writable_bytes(std::span(values)));
    return values;
  }
  template <class T>
  void read_into(const std::string& name, std::span<T> values) const {
    require(values.size() == count(name), name);
    read(name, element_of(values.data()), std::as_writable_bytes(values));
  }
  // `bytes` must have the size of the whole dataset.
  void read(const std::string& name, Element element, std::span<std::byte> bytes) const;
  [[nodiscard]] std::vector<std::string> texts(const std::string& name) const;

  // A block of a dataset's rows, in the stored type and not yet verified.
  struct Rows {
    RowLayout layout;
    Bytes bytes;
    std::optional<std::uint64_t> checksum;  // of all rows; if absent, call `check_whole` instead
  };
  [[nodiscard]] Rows rows(const std::string& name, std::size_t first, std::size_t last) const;
  void check_whole(const std::string& name) const;
  // Unless `sound`, throws DamagedFile with the name of the attribute or dataset `part`.
  void require(bool sound, const std::string& part) const;

 private:
  void read_typed(const std::string& name, std::int64_t type, std::span<std::byte> bytes) const;

  Path path_;
  std::unique_ptr<h5::Id> file_;
  int version_ = 0;
};

}  // namespace imk::io
