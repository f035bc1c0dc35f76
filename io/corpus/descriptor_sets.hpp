#pragma once

#include "io/corpus/entry.hpp"

// Users' own descriptors: an HDF5 file with /descriptors (N x d), /offsets (n + 1) and /labels (n); and
// optionally /paths, /groups, /split and /folds (n), which mean what a manifest's columns do.
namespace imk::io {

Entries list_descriptor_sets(const Path& file, bool needs_labels, bool several_labels, const Notify& notify);
std::size_t descriptor_dimension(const Path& file);
// That of the entries' file, or 0 if they are images.
std::size_t imported_dimension_of(const Ranks& ranks, const Entries& entries);
// The set's rows as 32-bit floats, all finite.
void read_descriptor_set(const Entry& set, Bytes& bytes);

}  // namespace imk::io
