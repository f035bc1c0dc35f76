#pragma once

#include "io/corpus/entry.hpp"

// The ways in which programs write that there is no label.
namespace imk::io {

// NA, NaN, null and the like.
bool is_word_for_missing(const std::string& cell);
bool is_minus_one(const std::string& cell);

// Collective. A side of a split or a fold whose labels are all -1 has had them hidden, and loses them, unless -1 is a
// class of another side too.
void blank_hidden_sides(mpi::Communicator& world, Entries& entries, const Notify& notify);

}  // namespace imk::io
