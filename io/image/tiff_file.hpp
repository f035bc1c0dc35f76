#pragma once

#include <tiffio.h>

#include <memory>
#include <opencv2/core/mat.hpp>
#include <sstream>
#include <string_view>
#include <vector>

// Private to this folder.
namespace imk::io {

// A TIFF, open at one page, and that page's samples as they are stored. The methods throw BadImage.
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

  // A plane for each sample of a pixel: bytes or 16 bits for unsigned integers that fit them, and floats for any other.
  // The pieces that a sparse file leaves out get the value `missing`, and if that is NaN, their planes are floats.
  [[nodiscard]] std::vector<cv::Mat> planes(cv::Size size, double missing) const;
  // With libtiff's own reason, if not `sound`.
  void require(bool sound) const;

 private:
  std::size_t size_;
  std::istringstream stream_;
  std::unique_ptr<TIFF, void (*)(TIFF*)> file_;
};

}  // namespace imk::io
