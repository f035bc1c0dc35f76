#pragma once

#include "pipeline/outputs/prediction_rows.hpp"

namespace imk {

// Collective. Gives the root the metrics that 'imk predict' prints for labelled images. `tally` is the sum over all
// ranks, and `local` has this rank's images.
std::string figures_of_predictions(mpi::Communicator& world, const Model& model, const TrainingRecord& training,
                                   const Tally& tally, std::vector<LabelledPrediction> local);

}  // namespace imk
