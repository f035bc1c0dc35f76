#pragma once

#include "io/corpus/entry.hpp"

// A bag is several images or descriptor sets that count as one example. All functions but `order_members` are
// collective. `in_bags` and `out_of_bags` return entries that are evenly distributed.
namespace imk::io {

// Replaces the members of each bag by one entry, at the position of the first member. A bag takes its members' label,
// group, fold and split, and gets a hash if all members have one. Throws InputError if the members disagree.
Entries in_bags(mpi::Communicator& world, Entries inputs, bool several_labels);
// Replaces each bag by its members, which take the bag's label, group, fold and split.
Entries out_of_bags(mpi::Communicator& world, Entries bags);
// Sets `problem` on the inputs that share a bag with a `missing` row, which is a sheet's row that names no input.
void mark_incomplete_bags(mpi::Communicator& world, Entries& inputs, const Entries& missing);

// Sorts the members by their hashes, so that neither their names nor the sheet's order matter. Returns the bag's hash.
std::uint64_t order_members(Entry& bag);

}  // namespace imk::io
