#pragma once

#include "io/corpus/corpus.hpp"

namespace imk::io {

// Reads the sheets of --labels, in their order. A sheet that lists patients instead of files is joined to the sheets
// and `manifests` that list files and have its column of patients, and so gets a row for each file.
std::vector<Sheet> read_label_sheets(const CorpusSource& source, const std::vector<std::string>& manifests,
                                     const Notify& notify);

}  // namespace imk::io
