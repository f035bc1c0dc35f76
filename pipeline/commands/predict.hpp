#pragma once

#include "pipeline/outputs/prediction_rows.hpp"
#include "pipeline/runtime/job.hpp"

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

}  // namespace imk
