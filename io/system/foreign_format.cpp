#include "io/system/foreign_format.hpp"

#include <array>

namespace imk::io {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::size_t offset;
  std::string_view bytes, name;
};

constexpr std::array<Signature, 22> kSignatures{{
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "\x89HDF", "HDF5"},
    {0, "CDF\x01", "NetCDF"},
    {0, "PAR1", "Parquet"},
    {0, "ARROW1", "Arrow"},
    {0, "MATLAB 5.0", "MATLAB data"},
    {0, "SIMPLE  =", "FITS"},
    {128, "DICM", "DICOM"},
    {344, "n+1\0"sv, "NIfTI"},
    {0, "GIF8", "GIF"},
    {4, "ftypavi", "AVIF"},
    {4, "ftyphei", "HEIC"},
    {4, "jP  ", "JPEG 2000"},
    {0, "v/1\x01", "OpenEXR"},
    {0, "%PDF", "PDF"},
    {0, "PK\x03\x04", "a zip archive"},
    {0, "\x1f\x8b", "gzip data"},
    {0, "7z\xbc\xaf", "a 7z archive"},
    {0, "Rar!", "a RAR archive"},
    {0, "<!DOCTYPE html", "a web page"},
    {0, "<html", "a web page"},
    {0, "version https://git-lfs", "a Git LFS pointer"},
}};

}  // namespace

std::string foreign_format(std::string_view bytes) {
  for (const auto& [offset, start, name] : kSignatures) {
    if (bytes.size() > offset && bytes.substr(offset).starts_with(start)) return std::string(name);
  }
  return "";
}

}  // namespace imk::io
