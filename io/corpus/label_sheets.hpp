#pragma once

#include "io/corpus/corpus.hpp"

namespace imk::io {

// The sheets of --labels, in their order. Where one of patients shares a column with a sheet of files, among them or
// among the `manifests`, it gets a row for each of a patient's files.
std::vector<Sheet> read_label_sheets(const CorpusSource& source, const std::vector<std::string>& manifests,
                                     const Notify& notify);

}  // namespace imk::io
