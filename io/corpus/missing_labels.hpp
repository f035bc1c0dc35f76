#pragma once

#include "io/corpus/entry.hpp"

// The ways in which programs write that there is no label.
namespace imk::io {

// NA, NaN, null and the like.
bool is_word_for_missing(const std::string& cell);
bool is_minus_one(const std::string& cell);

// Collective. Data sets hide their test labels as -1. This clears the labels of each side or fold that has only -1,
// unless another side or fold has -1 among other labels.
void blank_hidden_sides(mpi::Communicator& world, Entries& entries, const Notify& notify);

}  // namespace imk::io
