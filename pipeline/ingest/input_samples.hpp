#pragma once

#include "io/corpus/entry.hpp"
#include "pipeline/runtime/job.hpp"

// The samples from which imk learns what a corpus's inputs are like. Neither depends on names, labels or the order of
// the corpus. Both functions are collective: each rank gives its block of the entries, and gets the whole sample.
namespace imk {

// Before the inputs have hashes: a few labelled training images, evenly spaced by the size of their files. They give
// the images' size, proportions and bands. A corpus of sets has none.
io::Entries sample_by_file_size(Job& job, const io::Entries& entries);

// Afterwards: the `count` different inputs with the smallest hashes among those that are `eligible`, by ascending hash.
// They give the range of deep images, or the basis of sets. Test inputs count only if no training input is eligible.
io::Entries sample_by_hash(const Job& job, const io::Entries& entries, std::size_t count,
                           const std::function<bool(const io::Entry&)>& eligible);

}  // namespace imk
