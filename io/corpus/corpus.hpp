#pragma once

#include <set>

#include "io/corpus/entry.hpp"
#include "io/corpus/file_filter.hpp"
#include "io/corpus/sheet.hpp"

// The entry point of this folder: turns the user's arguments into a list of inputs with labels, groups and splits.
namespace imk::io {

constexpr std::size_t kNoClassLevel = SIZE_MAX;  // for folders that are no classes

struct CorpusSource {
  std::vector<std::string> paths;   // folders, manifests, archives, images, or HDF5 descriptor sets; or brace patterns
  std::vector<std::string> labels;  // sheets that replace the corpus's own labels; a later one wins
  std::string image_root;           // where a manifest's paths start; empty for the manifest's folder
  SheetColumns columns;
  FileFilter filter;
  std::size_t class_level = 0;  // the folder below the corpus that names the class, from 1; 0 to go by the names
  bool needs_labels = true;
  std::set<std::string> kept_options;  // options taken from the run folder, which may have had another corpus

  // Whether the labels of folders, manifests and sidecars may be used; see join_label_sheets.
  [[nodiscard]] bool reads_own_labels() const { return labels.empty() || columns.with_unlabelled; }
  [[nodiscard]] SheetUse use_of_manifests() const;
  [[nodiscard]] SheetUse use_of_metadata() const {
    return reads_own_labels() ? SheetUse::kMetadata : SheetUse::kOverridden;
  }
};

struct Corpus {
  Entries entries;                  // this rank's block of the inputs, without their content hashes
  std::string layout;               // a summary of what was found, for the root's log
  std::vector<std::string> sheets;  // the files beside the images that were read for labels, groups or folds
};

// Expands the braces in each pattern, unless a file has that very name.
std::vector<std::string> expanded(const std::vector<std::string>& patterns);
// Collective. The ranks list folders and archives in parallel. The root reads each sheet and scatters its rows.
Corpus list_corpus(mpi::Communicator& world, const CorpusSource& source, const Notify& notify);

}  // namespace imk::io
