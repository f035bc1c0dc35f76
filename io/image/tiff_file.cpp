#include "io/image/tiff_file.hpp"

#include <array>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <opencv2/core.hpp>
#include <tiffio.hxx>

#include "io/error.hpp"
#include "mpi/communicator/serialization.hpp"

namespace imk::io {
namespace {

constexpr unsigned kByteBits = 8;
// These limits guard against damaged headers, which could otherwise ask for any amount of memory.
constexpr double kMostSamples = 4e9, kMostPadding = 1 << 26;

thread_local std::array<char, 200> last_error{};

void keep_error(const char* /*module*/, const char* format, va_list arguments) {
  std::vsnprintf(last_error.data(), last_error.size(), format, arguments);
}

TIFF* opened(std::istream& stream) {
  static std::once_flag redirected;
  std::call_once(redirected, [] {
    TIFFSetErrorHandler(keep_error);
    TIFFSetWarningHandler(nullptr);
  });
  last_error[0] = '\0';
  return TIFFStreamOpen("the file", &stream);
}

// Reads rows of samples of one format.
class Unpacker {
 public:
  Unpacker(unsigned bits, unsigned format)
      : bits_(bits), format_(format == SAMPLEFORMAT_VOID ? SAMPLEFORMAT_UINT : format) {
    const bool integers =
        (format_ == SAMPLEFORMAT_UINT || format_ == SAMPLEFORMAT_INT) && bits > 0 && (bits <= 32 || bits == 64);
    const bool floats = format_ == SAMPLEFORMAT_IEEEFP && (bits == 16 || bits == 32 || bits == 64);
    if (integers || floats) return;
    throw BadImage(
        "its samples are {}-bit {}, which imk cannot read; convert them to integers or floats of 8 to 64 bits", bits,
        format_ > SAMPLEFORMAT_VOID ? "complex numbers" : "numbers");
  }

  [[nodiscard]] int depth() const {
    if (format_ != SAMPLEFORMAT_UINT || bits_ > 16) return CV_32F;
    return bits_ > kByteBits ? CV_16U : CV_8U;
  }

  // Returns `rows` x `count` samples of the type depth().
  [[nodiscard]] cv::Mat unpack(std::byte* data, int rows, int count, std::size_t row_bytes) const {
    cv::Mat samples;
    if (const int stored = opencv_depth(); stored >= 0) {
      cv::Mat(rows, count, stored, data, row_bytes).convertTo(samples, depth());
      return samples;
    }
    cv::Mat_<float> values(rows, count);
    for (int y = 0; y < rows; ++y) {
      for (int x = 0; x < count; ++x) values(y, x) = integer(data + y * row_bytes, static_cast<std::size_t>(x));
    }
    values.convertTo(samples, depth());
    return samples;
  }

 private:
  // The OpenCV type of the stored samples, or -1 if there is none.
  [[nodiscard]] int opencv_depth() const {
    if (format_ == SAMPLEFORMAT_IEEEFP) return bits_ == 16 ? CV_16F : bits_ == 32 ? CV_32F : CV_64F;
    const bool is_signed = format_ == SAMPLEFORMAT_INT;
    if (bits_ == 8) return is_signed ? CV_8S : CV_8U;
    if (bits_ == 16) return is_signed ? CV_16S : CV_16U;
    return bits_ == 32 && is_signed ? CV_32S : -1;
  }

  [[nodiscard]] float integer(const std::byte* row, std::size_t index) const {
    std::uint64_t value = 0;
    if (bits_ % kByteBits == 0) {  // libtiff has converted whole bytes to the host's order, little-endian
      std::memcpy(&value, row + index * bits_ / kByteBits, bits_ / kByteBits);
    } else {
      for (std::size_t bit = index * bits_; bit < (index + 1) * bits_; ++bit) {
        const auto byte = std::to_integer<unsigned>(row[bit / kByteBits]);
        value = value << 1U | (byte >> (kByteBits - 1 - bit % kByteBits) & 1U);
      }
    }
    if (format_ == SAMPLEFORMAT_UINT) return static_cast<float>(value);
    const unsigned spare = 64 - bits_;
    return static_cast<float>(static_cast<std::int64_t>(value << spare) >> spare);
  }

  unsigned bits_, format_;
};

}  // namespace

TiffFile::TiffFile(std::string_view bytes)
    : size_(bytes.size()), stream_(std::string(bytes)), file_(opened(stream_), TIFFClose) {
  require(file_ != nullptr);
}

void TiffFile::require(bool sound) const {
  if (sound) return;
  const std::string cause = last_error[0] == '\0' ? "" : fmt::format(" ({})", last_error.data());
  if (file_ == nullptr) throw BadImage("the TIFF header is cut short or damaged{}", cause);
  const auto compression = tag<std::uint16_t>(TIFFTAG_COMPRESSION);
  if (TIFFIsCODECConfigured(compression) == 0) {
    throw BadImage("its TIFF compression, number {}, is unsupported; save it with LZW or deflate", compression);
  }
  const std::uint32_t pieces = TIFFIsTiled(get()) != 0 ? TIFFNumberOfTiles(get()) : TIFFNumberOfStrips(get());
  for (std::uint32_t piece = 0; piece < pieces; ++piece) {
    if (TIFFGetStrileOffset(get(), piece) + TIFFGetStrileByteCount(get(), piece) > size_) {
      throw BadImage("the TIFF data is cut short");
    }
  }
  throw BadImage("the TIFF data cannot be decoded{}", cause);
}

// A strip is read as a tile of the image's width.
std::vector<cv::Mat> TiffFile::planes(cv::Size size, double missing) const {
  const Unpacker unpacker(tag<std::uint16_t>(TIFFTAG_BITSPERSAMPLE), tag<std::uint16_t>(TIFFTAG_SAMPLEFORMAT));
  const int samples = tag<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
  const int interleaved = tag<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? 1 : samples;
  const bool tiled = TIFFIsTiled(get()) != 0;
  const double width = tiled ? tag<std::uint32_t>(TIFFTAG_TILEWIDTH) : size.width;
  const double height = tiled ? tag<std::uint32_t>(TIFFTAG_TILELENGTH)
                              : std::min<double>(tag<std::uint32_t>(TIFFTAG_ROWSPERSTRIP), size.height);
  const double area = static_cast<double>(size.width) * size.height;
  if (area * samples > kMostSamples || (width * height - area) * interleaved > kMostPadding) {
    throw BadImage("its {} bands, in pieces of {:.0f} x {:.0f} pixels, are too large to decode; cut it up", samples,
                   width, height);
  }
  const cv::Size tile(static_cast<int>(width), static_cast<int>(height));
  const auto row_bytes = static_cast<std::size_t>(tiled ? TIFFTileRowSize(get()) : TIFFScanlineSize(get()));
  require(!tile.empty() && row_bytes > 0);

  std::vector<cv::Mat> planes;
  planes.reserve(samples);
  for (int sample = 0; sample < samples; ++sample) planes.emplace_back(size, unpacker.depth());
  Bytes buffer(row_bytes * tile.height);
  struct Gap {
    int sample;
    cv::Rect part;
  };
  std::vector<Gap> gaps;  // the tiles that a sparse file omits
  std::uint32_t piece = 0;
  for (int first = 0; first < samples; first += interleaved) {
    for (int y = 0; y < size.height; y += tile.height) {
      for (int x = 0; x < size.width; x += tile.width, ++piece) {
        const cv::Rect part = cv::Rect({x, y}, tile) & cv::Rect({}, size);
        const auto wanted = static_cast<tmsize_t>(row_bytes * (tiled ? tile.height : part.height));
        if (TIFFGetStrileByteCount(get(), piece) == 0) {
          for (int sample = first; sample < first + interleaved; ++sample) gaps.push_back({sample, part});
          continue;
        }
        require((tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(get(), piece, buffer.data(), wanted) == wanted);
        const cv::Mat pixels =
            unpacker.unpack(buffer.data(), part.height, part.width * interleaved, row_bytes).reshape(1, part.area());
        for (int sample = 0; sample < interleaved; ++sample) {
          pixels.col(sample).clone().reshape(1, part.height).copyTo(planes[first + sample](part));
        }
      }
    }
  }
  for (cv::Mat& plane : planes) {
    if (!gaps.empty() && std::isnan(missing)) plane.convertTo(plane, CV_32F);
  }
  for (const auto& [sample, part] : gaps) planes[sample](part) = missing;
  return planes;
}

}  // namespace imk::io
