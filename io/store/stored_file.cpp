#include "io/store/stored_file.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <numeric>

#include "io/error.hpp"
#include "io/hash.hpp"
#include "io/store/hdf5_api.hpp"

namespace imk::io {
namespace {

// IEEE 754's 16-bit floats, as h5py defines them. HDF5 before 1.14.4 has no such type of its own.
hid_t make_float16_type() {
  const hid_t type = H5Tcopy(H5T_NATIVE_FLOAT);
  H5Tset_fields(type, /*spos=*/15, /*epos=*/10, /*esize=*/5, /*mpos=*/0, /*msize=*/10);
  H5Tset_size(type, 2);
  H5Tset_ebias(type, 15);
  H5Tlock(type);
  return type;
}

// Not for kText, whose HDF5 type depends on the width.
hid_t type_of(Element element) {
  static const hid_t float16 = make_float16_type();
  // In the order of Element.
  const std::array types{H5T_NATIVE_FLOAT, H5T_NATIVE_DOUBLE, H5T_NATIVE_INT8,   H5T_NATIVE_UINT8,
                         H5T_NATIVE_INT32, H5T_NATIVE_INT64,  H5T_NATIVE_UINT64, float16};
  return types.at(static_cast<std::size_t>(element));
}

// Throws InputError if the system cannot read the file. HDF5 does not say why it failed, and a file that is merely
// unreadable must not be treated as damaged.
void require_readable(const Path& path) {
  const int error = errno;
  if (error == EMFILE || error == ENFILE || error == ESTALE || error == EIO) fail_to_read(path, error);
  read_in_pieces(path, [](std::string_view /*piece*/) {});
}

constexpr const char *kChecksum = "xxh3", *kChecksumOfRows = "xxh3_rows";

}  // namespace

std::vector<std::string> without_padding(std::string_view padded, std::size_t width) {
  std::vector<std::string> texts;
  texts.reserve(padded.size() / width);
  for (std::size_t at = 0; at < padded.size(); at += width)
    texts.emplace_back(&padded[at], strnlen(&padded[at], width));
  return texts;
}

std::string hdf5_version() { return fmt::format("{}.{}.{}", H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE); }

FileWriter::FileWriter(const Path& path, const std::string& kind)
    : pending_(path), file_(std::make_unique<h5::Id>(h5::create_file(pending_.temporary()))) {
  if (!file_->valid()) pending_.fail(errno);
  attribute("format", "imk-" + kind);
  attribute("format_version", format_version_of(kind));
}

FileWriter::~FileWriter() = default;

void FileWriter::attach(hid_t object, const std::string& name, hid_t type, const void* value) {
  const h5::Id attribute(
      H5Acreate2(object, name.c_str(), type, h5::Id(H5Screate(H5S_SCALAR)), H5P_DEFAULT, H5P_DEFAULT));
  if (H5Awrite(attribute, type, value) < 0) pending_.fail(errno);
}

void FileWriter::attribute(const std::string& name, double value) {
  const auto held = h5::lock();
  attach(*file_, name, H5T_NATIVE_DOUBLE, &value);
}

void FileWriter::attribute(const std::string& name, int value) {
  const auto held = h5::lock();
  attach(*file_, name, H5T_NATIVE_INT, &value);
}

void FileWriter::attribute(const std::string& name, const std::string& value) {
  const auto held = h5::lock();
  attach(*file_, name, h5::string_type(std::max<std::size_t>(1, value.size())), value.c_str());
}

void FileWriter::write(const std::string& name, Element element, std::span<const std::byte> bytes, const Shape& shape) {
  const auto held = h5::lock();
  write_typed(name, type_of(element), bytes, shape);
}

// Fixed-length strings, because HDF5 keeps variable-length ones in a heap that has no checksum.
void FileWriter::write(const std::string& name, const std::vector<std::string>& texts) {
  std::size_t width = 1;
  for (const auto& text : texts) width = std::max(width, text.size());
  std::string padded(width * texts.size(), '\0');
  for (std::size_t i = 0; i < texts.size(); ++i) texts[i].copy(&padded[i * width], width);
  const auto held = h5::lock();
  write_typed(name, h5::string_type(width), std::as_bytes(std::span(padded)), {texts.size()});
}

h5::Id FileWriter::create(const std::string& name, hid_t type, const Shape& shape, bool reserved) {
  const std::vector<hsize_t> extents(shape.begin(), shape.end());
  const h5::Id space(H5Screate_simple(static_cast<int>(extents.size()), extents.data(), nullptr));
  // Without timestamps, the same content gives the same bytes. Groups that HDF5 creates implicitly would have
  // timestamps.
  const h5::Id group_creation(H5Pcreate(H5P_GROUP_CREATE)), creation(H5Pcreate(H5P_DATASET_CREATE));
  H5Pset_obj_track_times(group_creation, false);
  H5Pset_obj_track_times(creation, false);
  for (std::size_t slash = name.find('/', 1); slash != std::string::npos; slash = name.find('/', slash + 1)) {
    const std::string group = name.substr(0, slash);
    if (H5Lexists(*file_, group.c_str(), H5P_DEFAULT) > 0) continue;
    if (!h5::Id(H5Gcreate2(*file_, group.c_str(), H5P_DEFAULT, group_creation, H5P_DEFAULT)).close()) {
      pending_.fail(errno);
    }
  }
  if (reserved) H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
  return h5::Id(H5Dcreate2(*file_, name.c_str(), type, space, H5P_DEFAULT, creation, H5P_DEFAULT));
}

void FileWriter::write_typed(const std::string& name, hid_t type, std::span<const std::byte> bytes,
                             const Shape& shape) {
  h5::Id dataset = create(name, type, shape, /*reserved=*/false);
  if (!bytes.empty() && H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, bytes.data()) < 0) pending_.fail(errno);
  const std::uint64_t checksum = hash_bytes(bytes);
  attach(dataset, kChecksum, H5T_NATIVE_UINT64, &checksum);
  if (!dataset.close()) pending_.fail(errno);
}

std::uint64_t FileWriter::reserve(const std::string& name, const RowLayout& layout, std::size_t rows,
                                  std::uint64_t checksum) {
  const auto held = h5::lock();
  const h5::Id type =
      layout.element == Element::kText ? h5::string_type(layout.value_bytes) : h5::Id(H5Tcopy(type_of(layout.element)));
  const Shape shape = layout.columns == 0 ? Shape{rows} : Shape{rows, layout.columns};
  h5::Id dataset = create(name, type, shape, /*reserved=*/true);
  attach(dataset, kChecksumOfRows, H5T_NATIVE_UINT64, &checksum);
  if (!dataset.close()) pending_.fail(errno);
  return address(name).value();
}

std::optional<std::uint64_t> FileWriter::address(const std::string& name) const { return h5::address_of(*file_, name); }

Path FileWriter::close() {
  if (!file_->close()) pending_.fail(errno);
  return pending_.temporary();
}

void FileWriter::commit() {
  close();
  pending_.commit();
}

FileReader::FileReader(Path path, const std::string& kind) : path_(std::move(path)) {
  std::error_code error;
  if (!std::filesystem::exists(path_, error)) revalidate(path_.parent_path());
  const auto type = std::filesystem::status(path_, error).type();
  if (type == std::filesystem::file_type::not_found) throw DamagedFile("{}: the file is missing", path_.string());
  if (type != std::filesystem::file_type::regular) require_readable(path_);
  errno = 0;
  file_ = std::make_unique<h5::Id>(h5::open_file(path_));
  if (!file_->valid()) {
    require_readable(path_);
    throw DamagedFile("{}: the file is damaged, or is not HDF5", path_.string());
  }
  const double version = number("format_version");
  check_format_version(path_, version);
  version_ = static_cast<int>(version);
  if (text("format") != "imk-" + kind) throw DamagedFile("{}: not an imk {} file", path_.string(), kind);
}

FileReader::~FileReader() = default;

void FileReader::require(bool sound, const std::string& part) const {
  if (sound) return;
  require_readable(path_);
  throw DamagedFile("{}: the file is damaged ('{}' is missing or altered)", path_.string(), part);
}

double FileReader::number(const std::string& attribute) const {
  const auto held = h5::lock();
  const h5::Id stored(H5Aopen(*file_, attribute.c_str(), H5P_DEFAULT));
  double value = 0;
  require(H5Sget_simple_extent_npoints(h5::Id(H5Aget_space(stored))) == 1, attribute);
  require(H5Aread(stored, H5T_NATIVE_DOUBLE, &value) >= 0, attribute);
  return value;
}

std::string FileReader::text(const std::string& attribute) const {
  const auto held = h5::lock();
  const h5::Id stored(H5Aopen(*file_, attribute.c_str(), H5P_DEFAULT));
  require(H5Sget_simple_extent_npoints(h5::Id(H5Aget_space(stored))) == 1, attribute);
  std::string value(H5Aget_storage_size(stored), '\0');
  require(H5Aread(stored, h5::string_type(value.size()), value.data()) >= 0, attribute);
  return value.substr(0, value.find('\0'));
}

Shape FileReader::shape(const std::string& name) const {
  const auto held = h5::lock();
  Shape shape = h5::shape_of(h5::Id(H5Dopen2(*file_, name.c_str(), H5P_DEFAULT)));
  require(!shape.empty(), name);
  return shape;
}

std::optional<std::uint64_t> FileReader::address(const std::string& name) const { return h5::address_of(*file_, name); }

std::size_t FileReader::count(const std::string& name) const {
  const Shape extents = shape(name);
  return std::accumulate(extents.begin(), extents.end(), std::size_t{1}, std::multiplies<>());
}

void FileReader::read(const std::string& name, Element element, std::span<std::byte> bytes) const {
  const auto held = h5::lock();
  read_typed(name, type_of(element), bytes);
}

void FileReader::read_typed(const std::string& name, hid_t type, std::span<std::byte> bytes) const {
  const h5::Id dataset(H5Dopen2(*file_, name.c_str(), H5P_DEFAULT));
  std::uint64_t checksum = 0;
  require(bytes.empty() || H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, bytes.data()) >= 0, name);
  require(H5Aread(h5::Id(H5Aopen(dataset, kChecksum, H5P_DEFAULT)), H5T_NATIVE_UINT64, &checksum) >= 0, name);
  require(checksum == hash_bytes(bytes), name);
}

std::vector<std::string> FileReader::texts(const std::string& name) const {
  const auto held = h5::lock();
  const std::size_t size = count(name);
  const std::size_t width = H5Tget_size(h5::Id(H5Dget_type(h5::Id(H5Dopen2(*file_, name.c_str(), H5P_DEFAULT)))));
  std::string padded(size * width, '\0');
  read_typed(name, h5::string_type(width), std::as_writable_bytes(std::span(padded)));
  return without_padding(padded, width);
}

FileReader::Rows FileReader::rows(const std::string& name, std::size_t first, std::size_t last) const {
  const auto held = h5::lock();
  const Shape whole = shape(name);
  const h5::Id dataset(H5Dopen2(*file_, name.c_str(), H5P_DEFAULT)), type(H5Dget_type(dataset));
  Rows rows{.layout = {.value_bytes = H5Tget_size(type), .columns = whole.size() > 1 ? whole[1] : 0}};
  rows.bytes.resize((last - first) * rows.layout.bytes());
  const std::array<hsize_t, 2> start{first, 0}, extents{last - first, rows.layout.columns};
  const h5::Id source(H5Dget_space(dataset));
  const h5::Id target(H5Screate_simple(whole.size() > 1 ? 2 : 1, extents.data(), nullptr));
  H5Sselect_hyperslab(source, H5S_SELECT_SET, start.data(), nullptr, extents.data(), nullptr);
  require(first == last || H5Dread(dataset, type, target, source, H5P_DEFAULT, rows.bytes.data()) >= 0, name);
  const h5::Id checksum(H5Aopen(dataset, kChecksumOfRows, H5P_DEFAULT));
  require(!checksum.valid() || H5Aread(checksum, H5T_NATIVE_UINT64, &rows.checksum.emplace()) >= 0, name);
  return rows;
}

void FileReader::check_whole(const std::string& name) const {
  const auto held = h5::lock();
  const h5::Id type(H5Dget_type(h5::Id(H5Dopen2(*file_, name.c_str(), H5P_DEFAULT))));
  Bytes bytes(count(name) * H5Tget_size(type));
  read_typed(name, type, bytes);
}

}  // namespace imk::io
