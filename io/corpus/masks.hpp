#pragma once

#include "io/corpus/file_filter.hpp"

namespace imk::io {

// Collective. Removes masks and the like from the images of a folder or of archives, unless --include or a sheet names
// them. Names say which images could be masks, and the pixels of a few decide: a class may well be called "mask".
void leave_out_masks(mpi::Communicator& world, Entries& entries, const FileFilter& filter, const Notify& notify);

}  // namespace imk::io
