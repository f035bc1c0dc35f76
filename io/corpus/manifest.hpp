#pragma once

#include "io/corpus/sheet.hpp"

namespace imk::io {

// Finds the file of each of a manifest's rows below `root`. A path may lack its extension or have another, be in
// another Unicode form than the file's name, or, if all of them do, begin with folders that lie above `root`.
// It is collective, and spreads the rows.
Entries find_files(mpi::Communicator& world, Entries rows, const Path& root, const Notify& notify);

}  // namespace imk::io
