#pragma once

#include "io/image/reading.hpp"
#include "io/image/tiff_file.hpp"

// Which pages of a TIFF make its image. Private to this folder.
namespace imk::io {

struct TiffPages {
  std::vector<std::uint64_t> used;  // where their directories lie, in the order of their bands
  bool more = false;                // there are others, apart from thumbnails, overviews and masks
};

// The channels of the first plane, where OME, ImageJ or tifffile call some pages that. Else all pages, if they are gray
// and the reading asks for bands. Else the first page, at which the file is also left.
TiffPages pages_of(const TiffFile& file, const ImageReading& reading);

}  // namespace imk::io
