#pragma once

#include "pipeline/commands/run.hpp"
#include "pipeline/outputs/prediction_rows.hpp"

namespace imk {

struct PredictRequest {
  io::Path model, output;
  std::vector<std::string> inputs;
  Extras extras;
  bool only_check = false;
  std::string config_file;  // that the options came from, if any
};

// Collective. 'imk predict': labels the inputs, chunk by chunk. Finished chunks are kept in OUTPUT.parts until the last
// chunk is done, so that repeating an interrupted request resumes it.
void predict(mpi::World& world, Options options, const PredictRequest& request);
// Collective. 'imk predict' without images: the same for the examples of a run folder, from its shards.
void predict_from_shards(mpi::World& world, const RunRequest& folder, const PredictRequest& request);

}  // namespace imk
