#pragma once

#include "io/corpus/entry.hpp"

namespace imk::io {

// What a command reads.
struct CommandInputs {
  std::vector<std::string> named;  // the files and folders that its arguments and options name, and its sheets
  std::span<const Entry> entries;  // this rank's images or sets
};

// Collective. `written` are the files and folders that a command replaces, for `output`, which the user named. Throws
// InputError if one of them is or holds an input, or belongs to a run other than `output` itself.
void guard_outputs(mpi::Communicator& world, const Path& output, const std::vector<Path>& written,
                   const CommandInputs& inputs = {});

}  // namespace imk::io
