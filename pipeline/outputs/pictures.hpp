#pragma once

#include "io/json.hpp"
#include "pipeline/outputs/held_out.hpp"
#include "pipeline/training/mistakes.hpp"

namespace imk {

// Collective, and for the first rank: "mistakes" with their evidence, "suspects", and "samples" of a fold. Their
// thumbnails are left out where the corpus has moved.
io::Json report_pictures(Fit& fold, const HeldOut& held_out, std::vector<Mistake> mistakes);

}  // namespace imk
