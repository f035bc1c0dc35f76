#pragma once

#include <memory>

#include "io/corpus/entry.hpp"
#include "io/corpus/sheet.hpp"
#include "io/tar.hpp"

namespace imk::io {

struct CorpusSource {
  std::vector<std::string> paths;  // folders, manifests, tars, images, or HDF5 descriptor sets
  std::string labels;              // a sheet that replaces the corpus's own labels
  std::string image_root;          // where a manifest's paths start; empty for the manifest's folder
  SheetColumns columns;
  bool needs_labels = true;
};

// Every input, in corpus order, without its content hash.
Entries list_corpus(const CorpusSource& source, const Spread& spread, const Notify& notify);

// One step of what a `Spread` does.
Entries look_up(Lookup lookup, const Entry& seed);

// Files front to back, which is the only cheap order for a compressed tar.
bool reads_before(const Entry& a, const Entry& b);

// Fetches entries' bytes. Throws BadImage for one that cannot be read. Not thread-safe.
class EntryReader {
 public:
  // The bytes are valid until this thread's next read.
  std::span<const std::byte> read(const Entry& entry);

 private:
  void read_into(const Entry& entry, Bytes& bytes);

  std::unique_ptr<TarReader> stream_;
};

}  // namespace imk::io
