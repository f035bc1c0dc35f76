#pragma once

#include "io/json.hpp"
#include "pipeline/options/config.hpp"
#include "pipeline/stages/outputs/results.hpp"

namespace imk {

// Collective. Writes details.json: what the report shows beyond results.json, timings.json and sweep.csv.
// `sweep` is what a sweep adds to it, or null.
void write_details(std::deque<Fit>& folds, const HeldOut& held_out, const Config& config, const io::Json& sweep);

// The worst mistakes and a few sample images, with thumbnails. They are left out where the corpus has moved.
io::Json mistake_pictures(const Workspace& workspace, const HeldOut& held_out);
io::Json sample_pictures(Fit& fit);

}  // namespace imk
