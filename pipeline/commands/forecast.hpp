#pragma once

#include "pipeline/options/config.hpp"
#include "pipeline/planning/plan.hpp"

namespace imk {

struct ForecastRequest {
  std::string run;  // for the submit.sh line
  std::size_t nodes = 1, ranks_per_node = 1;
  std::size_t images = 0;  // plan for this many images; 0 for as many as the corpus has
  bool json = false;
};

// 'imk plan': prints the solver, memory, disk and time of a run that has not started, and how to submit it. Throws if
// the run would not fit in memory.
void forecast(mpi::World& world, const Config& asked, const ForecastRequest& request);

}  // namespace imk
