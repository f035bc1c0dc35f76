#pragma once

#include "pipeline/commands/run.hpp"

namespace imk {

struct PickRequest {
  io::Path output;
  std::size_t count = 0, seed = 0;
  // At most one of these three is set.
  std::string of_class;
  std::vector<std::string> like;  // files, or paths of the run folder's examples
  bool at_random = false;
};

// Collective. 'imk pick': writes a sheet of unlabelled images, and beside it the page on which they are labelled.
void pick_command(mpi::World& world, const RunRequest& request, const PickRequest& wanted);

}  // namespace imk
