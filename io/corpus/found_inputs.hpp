#pragma once

#include <set>

#include "io/corpus/corpus.hpp"
#include "io/corpus/layout.hpp"
#include "mpi/communicator/tables.hpp"

// The first step of listing a corpus: finding and filtering the inputs of each of the user's arguments.
namespace imk::io {

constexpr const char* kInManifest = "a manifest";  // one of `FoundInputs::kinds`

// This rank's part of the inputs, and what else is needed to settle their labels, groups and splits.
struct FoundInputs {
  Entries entries;
  std::size_t count = 0;  // of all ranks' entries
  std::vector<Location> locations;
  std::vector<std::string> sheets;  // the files that were read for labels, groups or folds
  std::vector<Sheet> label_sheets;  // those of --labels; on the root, until they are joined
  // The `hash_of_name` of each file that --include or --exclude left out.
  std::vector<mpi::Keyed<bool>> filtered_hashes;
  Entries unmatched_members;                   // rows of bags that name no input
  bool has_label_column = false;               // in a manifest, in metadata files or in samples' sidecars
  std::set<std::string> kinds, label_sources;  // as the summary words them

  // Of a sheet's rows that name no input, keeps those that belong to a bag.
  void note_unmatched(Entries rows);
};

// Collective. Throws InputError if there is no input.
FoundInputs find_inputs(mpi::Communicator& world, const CorpusSource& source, const Notify& notify);

}  // namespace imk::io
