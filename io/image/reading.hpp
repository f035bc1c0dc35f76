#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace imk::io {

// The sample values of black and white in a deep image, which is an image whose samples are not unsigned bytes.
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
  std::vector<std::size_t> rgb_bands;  // one or three, numbered from 1; empty for an image's own gray or RGB
  bool needs_all_bands = false;
  std::size_t band_count = 0;  // with needs_all_bands, the bands that every image must have; 0 until known

  // Without a range, each deep image gets the smallest usual range that holds its values.
  std::optional<ValueRange> range;
  // Read as models of format version 1 expect: each deep image is scaled by its single brightest value, PNM's maxval
  // and a deep TIFF's white-is-zero are ignored, and an RGB TIFF's further bands are dropped.
  bool as_first_release = false;
  // Read as models of formats 1 to 3 expect: alpha is dropped, pages are never bands, and missing TIFF tiles are 0.
  bool before_format_4 = false;
};

}  // namespace imk::io
