#pragma once

#include "io/text/json.hpp"
#include "pipeline/outputs/held_out.hpp"
#include "pipeline/results/fit_result.hpp"

namespace imk {

// Collective, and for the first rank: "mistakes" with their evidence, "suspects", "samples" of a fold, and the largest
// groups of "copies". A unit has one mistake and one suspect at most. Their thumbnails are left out where the corpus
// has moved.
io::Json report_pictures(Folds folds, const std::vector<HeldOutImage>& held_out);

}  // namespace imk
