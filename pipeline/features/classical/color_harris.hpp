#pragma once

#include <vector>

#include "pipeline/features/classical/planes.hpp"

namespace imk {

struct Corner {
  int x = 0, y = 0;
  float response = 0;
};

// The strongest 5 x 5 maxima of det - 0.04 trace^2 of the structure tensor summed over R, G and B, strongest first.
// None lies within 4 pixels of an edge.
void color_harris(const Planes& image, std::size_t max_points, std::vector<Corner>& corners);

}  // namespace imk
