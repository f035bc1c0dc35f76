#pragma once

#include "io/corpus/entry.hpp"
#include "pipeline/runtime/job.hpp"

// The samples from which imk learns what a corpus's inputs are like. Neither depends on names, labels or the order of
// the corpus. Both functions are collective: each rank passes its block of the entries, and gets the whole sample.
namespace imk {

// A few of the training images that the run reads, evenly spaced by file size. This sample needs no hashes, and gives
// the images' size, proportions and bands. It is empty for a corpus of sets.
io::Entries sample_by_file_size(Job& job, const io::Entries& entries, const Options& options);

// The `count` different `eligible` inputs with the smallest hashes, ascending. This sample gives the range of deep
// images, or the basis of sets. Test inputs count only if no training input is eligible.
io::Entries sample_by_hash(const Job& job, const io::Entries& entries, std::size_t count,
                           const std::function<bool(const io::Entry&)>& eligible);

}  // namespace imk
