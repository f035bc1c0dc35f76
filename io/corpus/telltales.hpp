// A column such as the hospital may nearly give the label away. A classifier can then score well by telling the
// hospitals apart.
#pragma once

#include "io/corpus/entry.hpp"

namespace imk::io {

// Hashes of an image's value in the column, its labels, and its group.
struct Clue {
  std::uint64_t value = 0, label = 0, unit = 0;

  auto operator<=>(const Clue&) const = default;  // NOLINT(modernize-use-nullptr)
};

// Collective. It guesses each label from the images of other groups that have the same value. If that is nearly always
// right, this says so in a sentence, and else it is empty.
std::string telltale_statement(mpi::Communicator& world, const std::string& column, std::vector<Clue> own);

}  // namespace imk::io
