#pragma once

#include "io/text/json.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

struct TimingFacts {
  std::size_t images = 0;
  bool resumed = false;
  std::string work;     // a hash of the options and the solver, so that a scaling study compares only equal work
  std::string dataset;  // a hash of the images
  io::Json earlier;     // the timings of the run's earlier stage commands, which are added in; null for none
};

// Collective. Writes timings.json.
void write_timings(Job& job, const io::Path& path, const TimingFacts& facts);

}  // namespace imk
