#pragma once

#include "io/corpus/corpus.hpp"

// Lists the inputs in each kind of source: a folder, a manifest, an archive, or an HDF5 file of descriptor sets.
namespace imk::io {

// Collective. Every file below `root` that is not clutter, sorted by its path from `root` and distributed over the
// ranks. Symbolic links are followed, and each folder is visited once.
Entries list_folder(mpi::Communicator& world, const Path& root, const Notify& notify);

// Collective. Distributes a manifest's rows, and finds the file of each below `root`. A path may lack its extension,
// have another one, or differ in Unicode form. All paths together may also begin with folders that lie above `root`.
Entries find_files(mpi::Communicator& world, Entries rows, const Path& root, const Notify& notify);

// One entry for each sample, sorted by path, labelled by its sidecar (.cls or .json) or by a metadata file. Archives
// inside the archive are listed too. An entry without a `file` is a warning, whose text is its `problem`.
Entries list_archive(const Entry& archive, const CorpusSource& source);
// Collective; all samples of an archive must be on one rank. If some samples have labels in sidecars, the other samples
// stay unlabelled, unless their archive has no such sidecar and one of their folders bears the name of such a label.
void mark_samples_without_labels(mpi::Communicator& world, Entries& samples);
// Collective. Interprets the labels of all sidecars together, as one LabelColumn.
void read_samples_labels(mpi::Communicator& world, Entries& entries, const CorpusSource& source, const Notify& notify);

// The user's descriptor sets in one HDF5 file: /descriptors (N x d), /offsets (n + 1) and /labels (n).
Entries list_descriptor_sets(const Path& file, bool needs_labels, bool several_labels, const Notify& notify);
std::size_t descriptor_dimension(const Path& file);

}  // namespace imk::io
