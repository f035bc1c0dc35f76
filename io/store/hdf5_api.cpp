#include "io/store/hdf5_api.hpp"

#include <algorithm>
#include <memory>

namespace imk::io::h5 {
namespace {

Id file_access() {
  Id access(H5Pcreate(H5P_FILE_ACCESS));
  H5Pset_file_locking(access, false, true);                       // locks fail on many cluster file systems
  H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V110);  // from 1.8 on, metadata has checksums
  return access;
}

}  // namespace

std::unique_lock<std::recursive_mutex> lock() {
  static std::recursive_mutex mutex;
  std::unique_lock held(mutex);
  H5dont_atexit();  // HDF5's exit handler crashes on a file that it could not close on a full disk
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  return held;
}

bool Id::close() {
  if (!valid()) return true;
  const auto held = lock();
  const bool closed = H5Idec_ref(id_) >= 0;
  id_ = H5I_INVALID_HID;
  return closed;
}

Id open_file(const std::string& path) {
  const auto held = lock();
  return Id(H5Fopen(path.c_str(), H5F_ACC_RDONLY, file_access()));
}

Id open_bytes(std::span<const std::byte> bytes) {
  const auto held = lock();
  static std::size_t count = 0;  // HDF5 treats two open files of the same name as one file
  const Id access = file_access();
  H5Pset_fapl_core(access, /*increment=*/1, /*backing_store=*/false);
  H5Pset_file_image(access, const_cast<std::byte*>(bytes.data()), bytes.size());
  return Id(H5Fopen(("/dev/null/" + std::to_string(++count)).c_str(), H5F_ACC_RDONLY, access));
}

Id create_file(const std::string& path) {
  const auto held = lock();
  const Id creation(H5Pcreate(H5P_FILE_CREATE));
  H5Pset_obj_track_times(creation, false);
  return Id(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation, file_access()));
}

Id string_type(std::size_t width) {
  Id type(H5Tcopy(H5T_C_S1));
  H5Tset_size(type, width);
  H5Tset_strpad(type, H5T_STR_NULLPAD);
  H5Tset_cset(type, H5T_CSET_UTF8);
  return type;
}

std::vector<std::size_t> shape_of(hid_t dataset) {
  const Id space(H5Dget_space(dataset));
  std::vector<hsize_t> shape(static_cast<std::size_t>(std::max(0, H5Sget_simple_extent_ndims(space))));
  H5Sget_simple_extent_dims(space, shape.data(), nullptr);
  return {shape.begin(), shape.end()};
}

std::string text_attribute(hid_t object, const char* name) {
  if (H5Aexists(object, name) <= 0) return "";
  const Id attribute(H5Aopen(object, name, H5P_DEFAULT));
  const Id type(H5Aget_type(attribute));
  if (H5Tget_class(type) != H5T_STRING || H5Sget_simple_extent_npoints(Id(H5Aget_space(attribute))) != 1) return "";
  if (H5Tis_variable_str(type) <= 0) {
    std::string padded(H5Tget_size(type), '\0');
    return H5Aread(attribute, type, padded.data()) < 0 ? "" : padded.substr(0, padded.find('\0'));
  }
  char* letters = nullptr;
  if (H5Aread(attribute, type, &letters) < 0 || letters == nullptr) return "";
  return std::unique_ptr<char, decltype(&H5free_memory)>(letters, H5free_memory).get();
}

std::vector<std::string> names_in(hid_t file) {
  std::vector<std::string> names;
  const auto add = [](hid_t /*group*/, const char* name, const H5L_info_t* /*link*/, void* to) -> herr_t {
    static_cast<std::vector<std::string>*>(to)->emplace_back(name);
    return 0;
  };
  H5Literate(file, H5_INDEX_NAME, H5_ITER_INC, nullptr, add, &names);
  return names;
}

std::optional<std::uint64_t> address_of(hid_t file, const std::string& name) {
  const auto held = lock();
  const Id dataset(H5Dopen2(file, name.c_str(), H5P_DEFAULT));
  if (dataset.valid() && H5Sget_simple_extent_npoints(Id(H5Dget_space(dataset))) == 0) return 0;
  const haddr_t address = H5Dget_offset(dataset);
  return address == HADDR_UNDEF ? std::nullopt : std::optional<std::uint64_t>(address);
}

}  // namespace imk::io::h5
