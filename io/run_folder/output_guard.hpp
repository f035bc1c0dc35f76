#pragma once

#include "io/corpus/entry.hpp"

// Keeps a command from overwriting its inputs, or the files of another run.
namespace imk::io {

struct CommandInputs {
  std::vector<std::string> named;  // the files and folders in the command's arguments and options, and its sheets
  std::span<const Entry> entries;  // this rank's images or sets
};

// Collective. `output` is the path that the user gave, and `written` are the files and folders that the command
// replaces. Throws InputError if a written path is or contains an input, or belongs to a run other than `output`.
void guard_outputs(mpi::Communicator& world, const Path& output, const std::vector<Path>& written,
                   const CommandInputs& inputs = {});

}  // namespace imk::io
