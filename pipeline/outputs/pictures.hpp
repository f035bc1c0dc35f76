#pragma once

#include "pipeline/outputs/held_out.hpp"

namespace imk {

// Collective. Gives the root the fields of details.json that hold thumbnails: "mistakes" with their evidence,
// "suspects", "samples" of the first fold, and the largest groups of "copies". A unit has at most one mistake and one
// suspect. The thumbnail of an image that can no longer be read is left out.
io::Json report_pictures(Folds folds, const std::vector<HeldOutImage>& held_out);

}  // namespace imk
