#pragma once

#include "io/corpus/corpus.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

// Collective. Lists the corpus and applies --limit. Each rank gets an even block of the entries. Reads no image.
io::Corpus list_inputs(Job& job, const std::vector<std::string>& corpus, const Options& options, bool needs_labels);
// Collective. Returns the inputs, or under --bag-column their bags.
io::Entries examples_of(const Job& job, io::Entries inputs, const Options& options);

// Collective. Two projects can have the same paths, but the labelling page records which images it showed. Throws
// InputError if most of the images that a sheet labels are not among the hashed `examples`.
void refuse_answers_for_other_images(const Job& job, const io::Path& sheet, const io::Entries& examples);

// The positions of the entries that pass a test.
Indices entries_where(const io::Entries& entries, const std::function<bool(const io::Entry&)>& test);

}  // namespace imk
