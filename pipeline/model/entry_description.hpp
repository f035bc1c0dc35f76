#pragma once

#include "io/corpus/entry_reader.hpp"
#include "pipeline/model/describer.hpp"

namespace imk {

// Reads and describes an image, a set or a bag, and sets entry.content to the hash of what was read. A bag's members
// are reordered by io::order_members; their local descriptors are concatenated in that order, and their pooled vectors
// are averaged. Throws BadImage for an input that cannot be read.
void describe_entry(const Describer& describer, io::EntryReader& reader, io::Entry& entry, Description& out);

}  // namespace imk
