#pragma once

#include "io/json.hpp"
#include "pipeline/stages/outputs/results.hpp"

namespace imk {

// The worst mistakes and a few sample images, with thumbnails. They are left out where the corpus has moved.
io::Json mistake_pictures(const Workspace& workspace, const HeldOut& held_out);
io::Json sample_pictures(Fit& fit);

}  // namespace imk
