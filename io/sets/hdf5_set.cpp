#include <algorithm>
#include <cmath>

#include "io/error.hpp"
#include "io/hdf5_api.hpp"
#include "io/sets/element.hpp"
#include "io/sets/set_file.hpp"
#include "io/text.hpp"

namespace imk::io {
namespace {

// CLAM and TRIDENT write the first, and STAMP the second.
const char* name_of_features(hid_t file) {
  for (const char* name : {"features", "feats"}) {
    if (H5Lexists(file, name, H5P_DEFAULT) > 0) return name;
  }
  return nullptr;
}

// HDF5 would convert 16-bit floats bit by bit, and with the other threads waiting.
bool has_halves(hid_t type) {
  constexpr std::size_t kHalfBias = 15;
  return H5Tget_class(type) == H5T_FLOAT && H5Tget_size(type) == 2 && H5Tget_ebias(type) == kHalfBias &&
         H5Tget_order(type) == H5Tget_order(H5T_NATIVE_FLOAT);
}

// Its caller holds the lock.
class Hdf5Set : public SetFile {
 public:
  Hdf5Set(h5::Id file, const char* name, std::size_t first)
      : file_(std::move(file)),
        dataset_(H5Dopen2(file_, name, H5P_DEFAULT)),
        type_(H5Dget_type(dataset_)),
        name_(name),
        shape_(h5::shape_of(dataset_)),
        first_(first),
        has_halves_(has_halves(type_)) {
    if (!dataset_.valid()) throw BadImage("/{} is no dataset; write it as descriptors x dimensions", name);
    set_shape(shape_);
  }

  // HDF5 gives zeros for what was never written, or lies in a file that is gone.
  void require_own_values() const {
    if (H5Dget_storage_size(dataset_) > 0 && H5Pget_external_count(h5::Id(H5Dget_create_plist(dataset_))) == 0) return;
    throw BadImage("/{} was never filled, or lies in other files; write it again with its values", name_);
  }

  void require_coordinates_to_fit() const {
    if (H5Lexists(file_, "coords", H5P_DEFAULT) <= 0) return;
    std::vector<std::size_t> shape = h5::shape_of(h5::Id(H5Dopen2(file_, "coords", H5P_DEFAULT)));
    while (shape.size() > 2 && shape[0] == 1) shape.erase(shape.begin());
    if (shape == std::vector<std::size_t>{rows(), 2} || rows() == 1) return;  // a slide's one vector keeps its patches'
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

  // TRIDENT writes the first of these names, and STAMP the second.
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
  void read_rows(std::size_t first, std::span<float> values) const override {
    std::vector<hsize_t> start(shape_.size()), count(shape_.begin(), shape_.end());
    if (shape_.size() > 1) {
      start[shape_.size() - 2] = first_ + first;
      count[shape_.size() - 2] = values.size() / width();
    }
    Bytes halves(has_halves_ ? 2 * values.size() : 0);
    auto held = h5::lock();
    const h5::Id source(H5Dget_space(dataset_));
    const h5::Id target(H5Screate_simple(static_cast<int>(count.size()), count.data(), nullptr));
    H5Sselect_hyperslab(source, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr);
    const herr_t status = has_halves_ ? H5Dread(dataset_, type_, target, source, H5P_DEFAULT, halves.data())
                                      : H5Dread(dataset_, H5T_NATIVE_FLOAT, target, source, H5P_DEFAULT, values.data());
    held.unlock();
    if (status < 0) {
      throw BadImage("cannot read /{}; it must hold numbers, undamaged, and be compressed with gzip or not at all",
                     name_);
    }
    if (has_halves_) Element{.size = 2}.to_floats(halves, values);
    count_bytes_read(values.size_bytes());
  }

  h5::Id file_, dataset_, type_;
  std::string name_;
  std::vector<std::size_t> shape_;
  std::size_t first_;
  bool has_halves_;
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
  set->require_own_values();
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
