#pragma once

#include "io/corpus/entry.hpp"
#include "io/corpus/sheet.hpp"

namespace imk::io {

struct CorpusSource {
  std::vector<std::string> paths;  // folders, manifests, archives, images, or HDF5 descriptor sets; or brace patterns
  std::string labels;              // a sheet that replaces the corpus's own labels
  std::string image_root;          // where a manifest's paths start; empty for the manifest's folder
  SheetColumns columns;
  bool needs_labels = true;
};

struct Corpus {
  Entries entries;     // every input, in corpus order, without its content hash
  std::string layout;  // what was understood, for the log
};
Corpus list_corpus(const CorpusSource& source, const Spread& spread, const Notify& notify);

// One step of what a `Spread` does.
Entries look_up(Lookup lookup, const Entry& seed, const CorpusSource& source);

}  // namespace imk::io
