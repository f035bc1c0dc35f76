#include "io/corpus/entry.hpp"

namespace imk::io {

Entry file_entry(const Path& file, std::string path) {
  FileState state = file_state(file);
  return {.path = std::move(path),
          .file = file,
          .problem = std::move(state.problem),
          .size = state.size,
          .stamp = state.stamp};
}

}  // namespace imk::io
