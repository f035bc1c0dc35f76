#pragma once

#include <tiffio.h>

#include <memory>
#include <opencv2/core/mat.hpp>
#include <sstream>
#include <string_view>
#include <vector>

#include "io/image/reading.hpp"

// Access to a TIFF's pages and raw samples. Private to this folder.
namespace imk::io {

// A TIFF that is open at one page. The methods throw BadImage.
class TiffFile {
 public:
  explicit TiffFile(std::string_view bytes);

  [[nodiscard]] TIFF* get() const { return file_.get(); }
  template <class T>
  [[nodiscard]] T tag(std::uint32_t name) const {
    T value{};
    TIFFGetFieldDefaulted(get(), name, &value);
    return value;
  }

  // One plane for each sample of a pixel: 8 or 16 bits for unsigned integers that fit, and floats for all other types.
  // Tiles that a sparse file omits get the value `missing`. If that value is NaN, the planes become floats.
  [[nodiscard]] std::vector<cv::Mat> planes(cv::Size size, double missing) const;
  // Unless `sound`, throws BadImage with the most specific cause that can be found.
  void require(bool sound) const;

 private:
  std::size_t size_;
  std::istringstream stream_;
  std::unique_ptr<TIFF, void (*)(TIFF*)> file_;
};

struct TiffPages {
  std::vector<std::uint64_t> used;  // the offsets of the pages' directories, in band order
  bool more = false;                // the file has further pages, apart from thumbnails, overviews and masks
};

// Chooses the pages that make up the image, and leaves the file at its first page. If OME, ImageJ or tifffile metadata
// declare channels, these are the channels of the first plane. Otherwise they are all pages if those are gray and
// `reading` asks for bands, or else only the first page.
TiffPages pages_of(const TiffFile& file, const ImageReading& reading);

}  // namespace imk::io
