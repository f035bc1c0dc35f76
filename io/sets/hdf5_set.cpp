// Reads descriptor sets from HDF5 files, as the pathology tools CLAM, TRIDENT and STAMP write them.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "io/error.hpp"
#include "io/sets/numpy_type.hpp"
#include "io/sets/set_file.hpp"
#include "io/store/hdf5_api.hpp"
#include "io/text/text.hpp"

namespace imk::io {
namespace {

// CLAM and TRIDENT write /features, and STAMP writes /feats.
const char* name_of_features(hid_t file) {
  for (const char* name : {"features", "feats"}) {
    if (H5Lexists(file, name, H5P_DEFAULT) > 0) return name;
  }
  return nullptr;
}

// Whether the type is a 16-bit float. imk converts these itself: HDF5 would do it bit by bit, and while holding the
// lock.
bool has_halves(hid_t type) {
  constexpr std::size_t kHalfBias = 15;
  return H5Tget_class(type) == H5T_FLOAT && H5Tget_size(type) == 2 && H5Tget_ebias(type) == kHalfBias &&
         H5Tget_order(type) == H5Tget_order(H5T_NATIVE_FLOAT);
}

// Whether each row is one uncompressed chunk, as TRIDENT writes them.
bool has_row_chunks(hid_t dataset, const std::vector<std::size_t>& shape) {
  const h5::Id creation(H5Dget_create_plist(dataset));
  std::array<hsize_t, 2> chunk{};
  return shape.size() == 2 && H5Pget_nfilters(creation) == 0 && H5Pget_chunk(creation, 2, chunk.data()) == 2 &&
         chunk[0] == 1 && chunk[1] == shape[1];
}

// The constructor and the two `require_` methods need the caller to hold h5::lock().
class Hdf5Set : public SetFile {
 public:
  Hdf5Set(h5::Id file, const char* name, std::size_t first)
      : file_(std::move(file)),
        dataset_(H5Dopen2(file_, name, H5P_DEFAULT)),
        type_(H5Dget_type(dataset_)),
        name_(name),
        shape_(h5::shape_of(dataset_)),
        first_(first),
        has_halves_(has_halves(type_)),
        reads_chunks_(has_row_chunks(dataset_, shape_) && (has_halves_ || H5Tequal(type_, H5T_NATIVE_FLOAT) > 0)) {
    if (!dataset_.valid()) throw BadImage("/{} is no dataset; write it as descriptors x dimensions", name);
    set_shape(shape_);
  }

  // HDF5 returns zeros for values that were never written, or that lie in a missing external file.
  void require_stored_values() const {
    const std::array<hsize_t, 2> last_row{rows() - 1, 0};
    // The size of the whole dataset costs a read for every 64 chunks, so the last chunk is tried first.
    hsize_t size = 0;
    if (!reads_chunks_ || H5Dget_chunk_storage_size(dataset_, last_row.data(), &size) < 0)
      size = H5Dget_storage_size(dataset_);
    if (size > 0 && H5Pget_external_count(h5::Id(H5Dget_create_plist(dataset_))) == 0) return;
    throw BadImage("/{} was never filled, or lies in other files; write it again with its values", name_);
  }

  void require_coordinates_to_fit() const {
    if (H5Lexists(file_, "coords", H5P_DEFAULT) <= 0) return;
    std::vector<std::size_t> shape = h5::shape_of(h5::Id(H5Dopen2(file_, "coords", H5P_DEFAULT)));
    while (shape.size() > 2 && shape[0] == 1) shape.erase(shape.begin());
    // A file with one vector for a whole slide may still hold the coordinates of the slide's patches.
    if (shape == std::vector<std::size_t>{rows(), 2} || rows() == 1) return;
    throw BadImage("/coords is {}, and /{} has {} rows; write x and y for each row, or no coordinates",
                   fmt::format("{}", fmt::join(shape, " x ")), name_, rows());
  }

  [[nodiscard]] Coordinates coordinates() const override {
    const auto held = h5::lock();
    const h5::Id dataset(H5Dopen2(file_, "coords", H5P_DEFAULT));
    const hssize_t count = H5Sget_simple_extent_npoints(h5::Id(H5Dget_space(dataset)));
    if (!dataset.valid() || count != 2 * static_cast<hssize_t>(rows())) return {};
    Coordinates points(rows());
    const auto is_finite = [](const auto& point) { return std::isfinite(point[0]) && std::isfinite(point[1]); };
    if (H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, points.data()) < 0 ||
        !std::ranges::all_of(points, is_finite)) {
      throw BadImage("/coords holds NaN, or no numbers; write x and y for each row, or no coordinates");
    }
    return points;
  }

  // TRIDENT writes the attribute "encoder", and STAMP writes "extractor".
  [[nodiscard]] std::string encoder() const override {
    const auto held = h5::lock();
    for (const char* name : {"encoder", "extractor"}) {
      for (const hid_t holder : {hid_t{dataset_}, hid_t{file_}}) {
        if (const std::string text = h5::text_attribute(holder, name); !text.empty()) return abridged(as_utf8(text));
      }
    }
    return "";
  }

 private:
  herr_t read_hyperslab(std::size_t first, std::size_t rows, std::span<std::byte> bytes) const {
    std::vector<hsize_t> start(shape_.size()), count(shape_.begin(), shape_.end());
    if (shape_.size() > 1) {
      start[shape_.size() - 2] = first;
      count[shape_.size() - 2] = rows;
    }
    const auto held = h5::lock();
    const h5::Id source(H5Dget_space(dataset_));
    const h5::Id target(H5Screate_simple(static_cast<int>(count.size()), count.data(), nullptr));
    H5Sselect_hyperslab(source, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr);
    return H5Dread(dataset_, has_halves_ ? hid_t{type_} : H5T_NATIVE_FLOAT, target, source, H5P_DEFAULT, bytes.data());
  }

  // H5Dread_chunk copies as many bytes as the chunk index states, so a damaged index would overrun the buffer.
  bool has_sound_chunks(std::size_t row_bytes) const {
    const auto held = h5::lock();
    if (!stored_bytes_) stored_bytes_ = H5Dget_storage_size(dataset_);
    return stored_bytes_ == shape_[0] * row_bytes;
  }

  // Reads raw chunks, which is several times faster than reading a hyperslab of one-row chunks.
  herr_t read_chunks(std::size_t first, std::size_t rows, std::span<std::byte> bytes) const {
    const std::size_t row_bytes = bytes.size() / rows;
    const auto held = h5::lock();
    for (std::size_t row = 0; row < rows; ++row) {
      const std::array<hsize_t, 2> chunk{first + row, 0};
      std::uint32_t filters = 0;
#if H5_VERSION_GE(2, 0, 0)
      std::size_t room = row_bytes;
      if (H5Dread_chunk(dataset_, H5P_DEFAULT, chunk.data(), &filters, &bytes[row * row_bytes], &room) < 0) return -1;
#else
      if (H5Dread_chunk(dataset_, H5P_DEFAULT, chunk.data(), &filters, &bytes[row * row_bytes]) < 0) return -1;
#endif
    }
    return 0;
  }

  void read_rows(std::size_t first, std::span<float> values) const override {
    Bytes halves(has_halves_ ? 2 * values.size() : 0);
    const std::span<std::byte> bytes = has_halves_ ? std::span(halves) : std::as_writable_bytes(values);
    const std::size_t rows = values.size() / width();
    const herr_t status = reads_chunks_ && has_sound_chunks(bytes.size() / rows)
                              ? read_chunks(first_ + first, rows, bytes)
                              : read_hyperslab(first_ + first, rows, bytes);
    if (status < 0) {
      throw BadImage("cannot read /{}; it must hold numbers, undamaged, and be compressed with gzip or not at all",
                     name_);
    }
    if (has_halves_) NumpyType{.size = 2}.to_floats(halves, values);
    count_bytes_read(values.size_bytes());
  }

  h5::Id file_, dataset_, type_;
  std::string name_;
  std::vector<std::size_t> shape_;
  std::size_t first_;
  bool has_halves_, reads_chunks_;
  mutable std::optional<hsize_t> stored_bytes_;
};

std::unique_ptr<SetFile> set_in(h5::Id file) {
  const auto held = h5::lock();
  if (!file.valid()) throw BadImage("it is neither NumPy's format nor HDF5, or is cut short; write it again");
  const char* name = name_of_features(file);
  if (name == nullptr) {
    throw BadImage("it has no /features or /feats, only: {}; give the files that hold the features",
                   some_of(h5::names_in(file)));
  }
  auto set = std::make_unique<Hdf5Set>(std::move(file), name, /*first=*/0);
  set->require_stored_values();
  set->require_coordinates_to_fit();
  return set;
}

}  // namespace

bool holds_one_set(const Path& file) {
  const auto held = h5::lock();
  const h5::Id opened = h5::open_file(file);
  return name_of_features(opened) != nullptr && H5Lexists(opened, "offsets", H5P_DEFAULT) <= 0;
}

std::unique_ptr<SetFile> open_hdf5_set(const Path& file) { return set_in(h5::open_file(file)); }

std::unique_ptr<SetFile> open_hdf5_set(std::span<const std::byte> file) { return set_in(h5::open_bytes(file)); }

std::unique_ptr<SetFile> open_descriptor_rows(const Path& file, std::size_t first, std::size_t count) {
  const auto held = h5::lock();
  auto set = std::make_unique<Hdf5Set>(h5::open_file(file), "descriptors", first);
  set->keep_first(count);
  return set;
}

}  // namespace imk::io
