#pragma once

#include "mpi/world.hpp"

namespace imk {

// The ranks that the tests run on.
inline mpi::World* world = nullptr;

}  // namespace imk
