#pragma once

#include "pipeline/commands/run.hpp"

namespace imk {

struct CountRequest {
  io::Path output;
  std::string column;  // whose values are the samples; empty for the folder's own --report-by
  io::Path audit;      // empty for none
};

// Collective. 'imk count': writes a table of each sample's counts, and beside it their figure.
void count_command(mpi::World& world, const RunRequest& request, const CountRequest& wanted);

}  // namespace imk
