#pragma once

#include "pipeline/costs/effort.hpp"
#include "pipeline/costs/workload.hpp"
#include "pipeline/model/encoder.hpp"
#include "pipeline/shards/workspace.hpp"

namespace imk {

// Axes are fitted on at most this many images, so their time does not grow with the corpus.
constexpr std::size_t kImagesForAxes = 1024;

// Collective. Returns the axes for one vocabulary of the feature type `feature`, from what its centers select
// in `images`. The axes of discriminative centers follow the images' labels, and all others only the variance. The
// result is empty if the options give the type no axes.
CenterAxes fit_center_axes(const Workspace& workspace, const Options& options, std::size_t feature,
                           const Vocabulary& vocabulary, Images images);

// Estimates for the axes of one fit: bytes on a node, and seconds of one core.
double axes_memory(const Workload& work);
double axes_seconds(const Workload& work, double train, const Speeds& speeds);

}  // namespace imk
