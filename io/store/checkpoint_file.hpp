#pragma once

#include <map>
#include <optional>

#include "io/system/files.hpp"

// Append-only files for the results of unfinished work. A line with the format version is followed by each result's
// key, size, checksum and bytes. Readers ignore a result that a kill has truncated, and a file of another version.
namespace imk::io {

using Checkpoints = std::map<std::uint64_t, Bytes>;  // by their keys

struct CheckpointPlace {
  std::uint64_t key = 0, offset = 0;
};

// Creates the file if necessary. The results are synced to disk on return.
void append_checkpoints(const Path& path, const Checkpoints& results);
// Atomic: after a kill, the file holds either `results` or its previous contents.
void replace_checkpoints(const Path& path, const Checkpoints& results);

std::vector<CheckpointPlace> list_checkpoints(const Path& path);
// Nothing if the result is missing or damaged.
std::optional<Bytes> read_checkpoint(const Path& path, const CheckpointPlace& place);

}  // namespace imk::io
