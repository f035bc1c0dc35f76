#pragma once

#include "io/corpus/corpus.hpp"

namespace imk::io {

// One entry for each sample, sorted by path, with the label of its .cls or .json or of a metadata
// file. Archives inside it are listed too. Results without a file are warnings, whose text is their `problem`.
Entries list_archive(const Entry& seed, const CorpusSource& source);

}  // namespace imk::io
