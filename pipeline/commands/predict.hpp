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

// Collective. Labels the inputs, chunk by chunk. Finished chunks wait in OUTPUT.parts until the last one is done, so
// the same request resumes.
void predict(mpi::World& world, Options options, const PredictRequest& request);

}  // namespace imk
