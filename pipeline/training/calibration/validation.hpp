#pragma once

#include "pipeline/shards/workspace.hpp"

// The validation images of a fit, on which it calibrates, and on which a solver may choose its cost.
namespace imk {

// Whether a fit on `train` images has so many beyond the `tuned` ones that it can set validation images aside.
bool outgrows_tuning(double train, double tuned);
// The most validation images that a fit takes.
double validation_size(double train, double classes);

// Collective. About that many of `train`, ascending, stratified and in whole units. None if `train` is one unit.
Indices draw_validation_images(const Workspace& workspace, Images train, std::uint64_t seed);
// Drops from `validation` every unit that holds one of the images `seen`. None if that leaves too few.
Indices without_units_of(const Contents& seen, const Dataset& dataset, Indices validation);

}  // namespace imk
