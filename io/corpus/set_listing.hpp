#pragma once

#include "io/corpus/entry.hpp"
#include "io/text/examples.hpp"

// Inputs that are descriptor sets with a file each (.npy or HDF5). All functions are collective.
namespace imk::io {

// Removes the files of folders or archives that only accompany the inputs. Beside images, these are all of PyTorch's
// files, and the arrays if nearly all are named like an image. Beside sets, they are PyTorch's files by the same rule.
void leave_out_companions(mpi::Communicator& world, Entries& files, const Notify& notify);

// Gives each set its rows and width. Throws InputError for PyTorch's files, and for sets among images. An unreadable
// set gets a `problem`. In training, such a set is an InputError, and so is one with another width than most.
// Training measures only labelled sets, unless `with_unlabelled`.
void measure_sets(mpi::Communicator& world, Entries& entries, bool for_training, bool with_unlabelled);

// Each case in `bad` is a set's name with what is wrong. Throws InputError if any rank has a case.
void refuse_bad_sets(mpi::Communicator& world, Examples bad);

// The width of most sets, or 1 where none was measured; 0 for a corpus of images.
std::size_t imported_dimension_of(mpi::Communicator& world, const Entries& entries);

}  // namespace imk::io
