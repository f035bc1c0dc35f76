#pragma once

#include "io/corpus/entry.hpp"

// The user's own descriptor sets, all in one HDF5 file.
namespace imk::io {

std::size_t descriptor_dimension(const Path& file);
Entries list_descriptor_sets(const Path& file, bool needs_labels, bool several_labels, const Notify& notify);

}  // namespace imk::io
