#pragma once

#include "io/corpus/entry.hpp"
#include "io/corpus/sheet.hpp"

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

}  // namespace imk::io
