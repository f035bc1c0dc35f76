#pragma once

#include "pipeline/runtime/job.hpp"

namespace imk {

struct PredictRequest {
  io::Path model, output;
  std::vector<std::string> inputs;
  std::size_t top = 1;  // classes to list for each image
  bool only_check = false;
};

// Collective. Labels the inputs, chunk by chunk. Finished chunks wait in OUTPUT.parts until the last one is done, so
// the same request resumes.
void predict(mpi::World& world, const Options& options, const PredictRequest& request);

}  // namespace imk
