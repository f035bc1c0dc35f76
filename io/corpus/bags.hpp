#pragma once

#include "io/corpus/entry.hpp"

// Several images or sets as one example. All functions but the last are collective, and the first two give entries that
// are spread evenly.
namespace imk::io {

// An entry for each bag, where its first member stood, and each input that is in none as it is. A bag has the label,
// group and side that its members give, and their hash once they have theirs. Throws InputError if they disagree.
Entries in_bags(mpi::Communicator& world, Entries inputs, bool several_labels);
// The members again, each with its bag's label, group and side.
Entries out_of_bags(mpi::Communicator& world, Entries bags);
// Gives a problem to the inputs that share a bag with one of the `missing` rows of a sheet.
void mark_incomplete_bags(mpi::Communicator& world, Entries& inputs, const Entries& missing);

// Puts the members in the order of their hashes, so that neither their names nor the sheet's order matter, and gives
// the bag's.
std::uint64_t order_members(Entry& bag);

}  // namespace imk::io
