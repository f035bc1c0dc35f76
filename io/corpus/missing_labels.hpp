#pragma once

#include "io/corpus/entry.hpp"

// The ways in which programs write that there is no label, and the spellings that they give one label.
namespace imk::io {

// NA, NaN, null and the like.
bool is_word_for_missing(const std::string& cell);
bool is_minus_one(const std::string& cell);

// These two are collective.
// A side of a split or a fold whose labels are all -1 has had them hidden, and loses them, unless -1 is a class of
// another side too.
void blank_hidden_sides(const Ranks& ranks, Entries& entries, const Notify& notify);

// A table with a gap holds its whole numbers as 7.0. Where labels or groups have both that and 7, they become 7.
void join_spellings_of_numbers(const Ranks& ranks, Entries& entries, const Notify& notify);

}  // namespace imk::io
