#pragma once

#include "pipeline/outputs/prediction_rows.hpp"

namespace imk {

// Collective, and for the first rank. What 'imk predict' prints of the images whose labels it knew. `tally` is that of
// all ranks, and `own` has this rank's images.
std::string figures_of_predictions(mpi::Communicator& world, const Model& model, const TrainingRecord& training,
                                   const Tally& tally, std::vector<JudgedImage> own);

}  // namespace imk
