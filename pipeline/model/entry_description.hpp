#pragma once

#include "io/corpus/entry_reader.hpp"
#include "pipeline/model/describer.hpp"

namespace imk {

// Reads and describes an image, a set or a bag, and gives it the hash of what was read. A bag's descriptors are those
// of its members end to end, in the order that it is left with, and their pooled vectors are averaged. Throws BadImage
// for what cannot be read.
void describe_entry(const Describer& describer, io::EntryReader& reader, io::Entry& entry, Description& out);

}  // namespace imk
