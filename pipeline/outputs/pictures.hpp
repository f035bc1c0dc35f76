#pragma once

#include "io/json.hpp"
#include "pipeline/outputs/results.hpp"
#include "pipeline/training/mistakes.hpp"

namespace imk {

// For the first rank: "mistakes" with their evidence, "suspects" and "samples". Their thumbnails are left out where the
// corpus has moved. `mistakes` are each fold's.
io::Json report_pictures(std::deque<Fit>& folds, const HeldOut& held_out,
                         const std::vector<std::vector<Mistake>>& mistakes);

}  // namespace imk
