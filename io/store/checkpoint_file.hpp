#pragma once

#include <map>
#include <optional>

#include "io/system/files.hpp"

// Results of unfinished work, in a file that only grows: a line with its format version, and then for each result its
// key, its size, its checksum and its bytes. Whatever a kill has cut short, or another version has written, is passed
// over.
namespace imk::io {

using Checkpoints = std::map<std::uint64_t, Bytes>;  // by their keys

struct CheckpointPlace {
  std::uint64_t key = 0, offset = 0;
};

// Makes the file if there is none. They are on the disk when it returns.
void append_checkpoints(const Path& path, const Checkpoints& results);
// The file holds either these or what it held before.
void replace_checkpoints(const Path& path, const Checkpoints& results);

std::vector<CheckpointPlace> list_checkpoints(const Path& path);
// Nothing if it is damaged.
std::optional<Bytes> read_checkpoint(const Path& path, const CheckpointPlace& place);

}  // namespace imk::io
