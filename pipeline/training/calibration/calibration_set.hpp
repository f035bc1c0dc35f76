#pragma once

#include "pipeline/shards/workspace.hpp"

// Draws a fit's calibration set. The fit calibrates on these images, and a solver may choose its cost on them.
namespace imk {

// Probabilities and familiarity are fitted on at least this many held-out images, if the fit has that many.
constexpr std::size_t kLeastCalibrationImages = 500;

// Whether `train` images so outnumber the `tuned` images of the tuning sample that a calibration set can be set
// aside.
bool outgrows_tuning(double train, double tuned);
// The most images in a fit's calibration set.
double calibration_set_size(double train, double classes);

// Collective. Draws about `calibration_set_size` images of `train`: ascending, stratified and in whole units. Empty if
// `train` is a single unit.
Indices draw_calibration_set(const Workspace& workspace, Images train, std::uint64_t seed);
// Drops from `calibration_set` every unit that has an image whose hash is in `seen`. Empty if too few images remain.
Indices without_units_of(const Contents& seen, const Dataset& dataset, Indices calibration_set);

}  // namespace imk
