#pragma once

#include "io/corpus/corpus.hpp"

// The labels that samples in archives have in files of their own, once all archives are listed. Both functions are
// collective, and an archive's samples lie on one rank.
namespace imk::io {

// Where some samples have such a label, one without is unlabelled, and its folder is no class. Only in an archive that
// has no such file at all may a folder name one of the same classes.
void mark_samples_without_labels(mpi::Communicator& world, Entries& samples);

// Reads them as one column.
void read_samples_labels(mpi::Communicator& world, Entries& entries, const CorpusSource& source, const Notify& notify);

}  // namespace imk::io
