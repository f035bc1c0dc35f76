#pragma once

#include "io/corpus/file_filter.hpp"

namespace imk::io {

// Removes masks and the like from the images of a folder or of archives, unless the filter asks for them. Names say
// which images could be masks, and the pixels of a few say whether they are: a class may well be called "mask".
// It is collective.
void leave_out_masks(mpi::Communicator& world, Entries& entries, const FileFilter& filter, const Notify& notify);

}  // namespace imk::io
