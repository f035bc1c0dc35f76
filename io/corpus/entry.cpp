#include "io/corpus/entry.hpp"

namespace imk::io {

Entry with_file_state(Entry entry) {
  FileState state = file_state(entry.file);
  entry.problem = std::move(state.problem);
  entry.size = state.size;
  entry.stamp = state.stamp;
  return entry;
}

Entry file_entry(const Path& file, std::string path) {
  return with_file_state({.path = std::move(path), .file = file});
}

}  // namespace imk::io
