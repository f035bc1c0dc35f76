#pragma once

#include "io/corpus/entry.hpp"
#include "io/text/examples.hpp"

// Files of one set each, among a corpus's inputs. All functions are collective.
namespace imk::io {

// Of what lies in folders or archives. Beside images, it leaves out arrays that bear their names, and a few stray ones.
// It does the same with PyTorch's files beside sets, and leaves out all of them beside images.
void leave_out_companions(mpi::Communicator& world, Entries& files, const Notify& notify);

// Gives each set its rows and width. Throws InputError for PyTorch's files, and for sets among images. For training it
// also does for a set that cannot be used or has another width than most; otherwise such a set gets its `problem`.
void measure_sets(mpi::Communicator& world, Entries& entries, bool for_training);

// Each is a set's name with what is wrong. Throws InputError if any rank has one.
void refuse_bad_sets(mpi::Communicator& world, Examples bad);

// The width of most sets, or 1 where none was measured; 0 for a corpus of images.
std::size_t imported_dimension_of(mpi::Communicator& world, const Entries& entries);

}  // namespace imk::io
