#pragma once

#include "mpi/world/world.hpp"

namespace imk {

// The ranks that the tests run on.
inline mpi::World* test_world = nullptr;

}  // namespace imk
