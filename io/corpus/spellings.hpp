#pragma once

#include "io/corpus/entry.hpp"

// The different ways in which people and programs write one label, group, bag or value of --report-by.
namespace imk::io {

// The same for all spellings of a group's name: P-3, p_3 and P 3; or 7, 007 and 7.0.
std::string plain_name(const std::string& name);

// Collective. Blanks the groups, bags and strata that are words for a missing value. Then gives each label, group, bag
// and stratum one spelling.
void settle_spellings(mpi::Communicator& world, Entries& entries, const Notify& notify);

}  // namespace imk::io
