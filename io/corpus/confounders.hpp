// A column such as the hospital may nearly give the label away. A classifier can then score well by telling the
// hospitals apart.
#pragma once

#include "io/corpus/entry.hpp"

namespace imk::io {

// Hashes of an image's value in the column, its labels, and its group.
struct ConfounderRow {
  std::uint64_t value = 0, label = 0, unit = 0;

  auto operator<=>(const ConfounderRow&) const = default;  // NOLINT(modernize-use-nullptr)
};

// Collective. Guesses each label from the images of other groups that have the same value in the column. Returns a
// warning if that is nearly always right, and an empty text otherwise.
std::string confounder_warning(mpi::Communicator& world, const std::string& column, std::vector<ConfounderRow> local);

}  // namespace imk::io
