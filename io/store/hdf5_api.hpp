#pragma once

#include <hdf5.h>

#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

// Thin wrappers of HDF5's C API, for the readers and writers in io/.
namespace imk::io::h5 {

// Owns one HDF5 identifier of any kind. A failed call gives an invalid identifier, on which later calls fail too.
class Id {
 public:
  explicit Id(hid_t id) : id_(id) {}
  Id(Id&& other) noexcept : id_(other.id_) { other.id_ = H5I_INVALID_HID; }
  Id(const Id&) = delete;
  Id& operator=(const Id&) = delete;
  ~Id() { close(); }

  bool close();
  [[nodiscard]] bool valid() const { return id_ >= 0; }
  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

// Must be held around every HDF5 call, because the parallel HDF5 that clusters supply is not thread-safe.
std::unique_lock<std::recursive_mutex> lock();

Id open_file(const std::string& path);
// Opens a copy of a file's bytes in memory.
Id open_bytes(std::span<const std::byte> bytes);
Id create_file(const std::string& path);
Id string_type(std::size_t width);
std::vector<std::size_t> shape_of(hid_t dataset);
// Empty unless the object has an attribute of this name that is a single string.
std::string text_attribute(hid_t object, const char* name);
// The names in the file's root group.
std::vector<std::string> names_in(hid_t file);
// The file offset of a dataset's bytes, if they are stored contiguously and unfiltered.
std::optional<std::uint64_t> address_of(hid_t file, const std::string& name);

}  // namespace imk::io::h5
