#pragma once

#include "io/corpus/entry.hpp"

namespace imk::io {

// Collective. Every file below `root` that is not clutter, spread in the order of its path from there. Symbolic links
// are followed, and each folder is visited once.
Entries list_folder(mpi::Communicator& world, const Path& root, const Notify& notify);

}  // namespace imk::io
