// NumPy's format: a signature, a version, the length of a header, that header as a Python dict, and the numbers.
#include <algorithm>
#include <bit>
#include <regex>

#include "io/error.hpp"
#include "io/sets/numpy_type.hpp"
#include "io/sets/set_file.hpp"
#include "io/text/text.hpp"

namespace imk::io {
namespace {

constexpr std::string_view kSignature = "\x93NUMPY";
constexpr std::size_t kVersionBytes = 2, kLongestHeader = 4096;
constexpr const char* kFix = "save one array of numbers with numpy.save";

// A field of the header. Its pattern takes longer to compile than a small file takes to read, so make each one once.
class HeaderField {
 public:
  HeaderField(const char* name, const char* value)
      : name_(name), pattern_(fmt::format(R"(['"]{}['"]\s*:\s*{})", name, value)) {}

  [[nodiscard]] std::string in(const std::string& header) const {
    std::smatch found;
    if (!std::regex_search(header, found, pattern_)) throw BadImage("its header has no plain {}; {}", name_, kFix);
    return found[1];
  }

 private:
  const char* name_;
  std::regex pattern_;
};

NumpyType numpy_type_of(const std::string& type) {
  if (type[1] == 'O') {
    throw BadImage("it holds Python objects, which NumPy pickles, such as a dict or rows of unequal length; {}", kFix);
  }
  const char other_order = std::endian::native == std::endian::little ? '>' : '<';
  const NumpyType parsed{.kind = type[1],
                         .size = static_cast<std::size_t>(parse_number(type.substr(2)).value_or(0)),
                         .is_swapped = type[0] == other_order};
  if (!parsed.is_known()) throw BadImage("its type '{}' is no real number of up to 64 bits; {}", type, kFix);
  return parsed;
}

class Npy : public SetFile {
 public:
  Npy(ReadAt read_at, std::uint64_t size) : read_at_(std::move(read_at)) {
    const std::string header = read_header(size);
    static const HeaderField descr_field("descr", R"(['"]([<>|=][a-zA-Z]\d{0,3})[^'"]*['"])");
    static const HeaderField fortran_order_field("fortran_order", "(True|False)");
    static const HeaderField shape_field("shape", R"(\(((\d{1,15},? ?)*)\))");
    type_ = numpy_type_of(descr_field.in(header));
    by_columns_ = fortran_order_field.in(header) == "True";
    std::vector<std::size_t> shape;
    for (const std::string& length : split(shape_field.in(header), ',')) {
      if (!trimmed(length).empty()) shape.push_back(std::stoull(length));
    }
    set_shape(shape);
    stored_rows_ = rows();
    const std::uint64_t expected = start_ + rows() * width() * type_.size;
    if (size < expected) throw BadImage("it is cut short, at {} of {} bytes; write it again", size, expected);
    if (size > expected) throw BadImage("more follows its array, as when several are saved into one file; {}", kFix);
  }

 private:
  std::string read_header(std::uint64_t size) {
    Bytes bytes(std::min<std::uint64_t>(size, kLongestHeader));
    read_at_(0, bytes);
    const std::size_t first = kSignature.size() + kVersionBytes;
    const std::size_t length_bytes = bytes.size() > first && bytes[kSignature.size()] == std::byte{1} ? 2 : 4;
    for (std::size_t i = first + length_bytes; i > first && i <= bytes.size(); --i) {
      start_ = start_ << 8U | std::to_integer<std::size_t>(bytes[i - 1]);
    }
    start_ += first + length_bytes;
    if (start_ > bytes.size()) throw BadImage("its header is cut short, or too long; {}", kFix);
    return std::string(as_chars(bytes).substr(0, start_));
  }

  void read_numbers(std::size_t first, std::span<float> values) const {
    bytes_.resize(values.size() * type_.size);
    read_at_(start_ + first * type_.size, bytes_);
    type_.to_floats(bytes_, values);
  }

  void read_rows(std::size_t first, std::span<float> values) const override {
    if (!by_columns_) return read_numbers(first * width(), values);
    std::vector<float> column(values.size() / width());
    for (std::size_t c = 0; c < width(); ++c) {
      read_numbers(c * stored_rows_ + first, column);
      for (std::size_t r = 0; r < column.size(); ++r) values[r * width() + c] = column[r];
    }
  }

  ReadAt read_at_;
  NumpyType type_;
  std::size_t start_ = 0, stored_rows_ = 0;
  bool by_columns_ = false;
  mutable Bytes bytes_;
};

}  // namespace

bool starts_as_npy(std::span<const std::byte> start) { return as_chars(start).starts_with(kSignature); }

std::unique_ptr<SetFile> open_npy(ReadAt read_at, std::uint64_t size) {
  return std::make_unique<Npy>(std::move(read_at), size);
}

}  // namespace imk::io
