#pragma once

#include "io/corpus/corpus.hpp"

namespace imk::io {

// Reads the sheets of --labels, in their order. A sheet that lists patients instead of files is joined to the sheets
// and `manifests` that list files and have its column of patients, and so gets a row for each file.
std::vector<Sheet> read_label_sheets(const CorpusSource& source, const std::vector<std::string>& manifests,
                                     const Notify& notify);

struct JoinedSheets {
  std::set<std::string> with_labels;  // their file names
  Entries unmatched;                  // this rank's part of the rows that name no input
  bool keeps_own_labels = false;
};

// Collective; the root gives the sheets. A later sheet's label replaces an earlier sheet's, but a blank cell replaces
// nothing. The entries lose their own labels, unless --with-unlabelled is given and only some entries have one.
// `own_are_names` says that the names of folders or archives gave those labels.
JoinedSheets join_label_sheets(mpi::Communicator& world, const CorpusSource& source, std::vector<Sheet> sheets,
                               bool own_are_names, Entries& entries, const Notify& notify);

}  // namespace imk::io
