#pragma once

#include "io/text/json.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

struct TimingFacts {
  std::size_t images = 0;
  bool resumed = false;
  std::string work;     // a digest of the options and the solver, by which a scaling study knows like from like
  std::string dataset;  // and one of the images
  io::Json earlier;     // the timings of the run's earlier stage commands, which are added in; null for none
};

// Collective.
void write_timings(Job& job, const io::Path& path, const TimingFacts& facts);

}  // namespace imk
