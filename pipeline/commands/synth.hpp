#pragma once

#include "pipeline/runtime/job.hpp"

namespace imk {

struct SynthRequest {
  io::Path folder;
  std::size_t classes = 4, per_class = 30;
  std::size_t test_per_class = 0;  // this many of each class go below test/, and the rest below train/
  int width = 160, height = 120;
  bool tar = false;
};

// Collective. 'imk synth': writes a synthetic corpus, which depends only on the request and the seed.
void synthesize(mpi::World& world, const Options& options, const SynthRequest& request);

}  // namespace imk
