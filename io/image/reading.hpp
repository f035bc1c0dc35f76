#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace imk::io {

// The values of black and white in deep images: those whose samples are not unsigned bytes.
struct ValueRange {
  double black = 0, white = 0;

  [[nodiscard]] double span() const { return white - black; }
  bool operator==(const ValueRange&) const = default;
};

// How files become pixels.
struct ImageReading {
  int max_side = 640;         // larger images are shrunk to this
  double max_pixels = 120e6;  // larger images are refused before they are decoded

  bool needs_rgb = true;
  std::vector<std::size_t> rgb_bands;  // one or three, from 1; none for an image's own gray or RGB
  bool needs_all_bands = false;
  std::size_t band_count = 0;  // that an image must then have; 0 while that is still to be found

  // Without one, each deep image is taken to fill the least usual range that holds it.
  std::optional<ValueRange> range;
  // As format version 1 did: no range, and an image's very brightest value counts. Neither PNM's maxval nor a deep
  // TIFF's white-is-zero does, and an RGB TIFF's further bands are dropped.
  bool as_first_release = false;
  // As format versions up to 3 did: alpha is dropped, pages are never bands, and a TIFF's missing pieces are zero.
  bool before_format_4 = false;
};

}  // namespace imk::io
