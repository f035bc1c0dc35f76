#pragma once

#include "io/run_folder/run_directory.hpp"
#include "io/store/index_file.hpp"
#include "pipeline/runtime/job.hpp"

// All functions are collective. Each rank holds an even share of an index's entries.
namespace imk {

struct Index {
  io::StoredIndex table;
  bool listed = true;  // by this job, and so not stored yet
};

// Its entries have no hashes yet.
Index list_index(Job& job, const std::vector<std::string>& corpus, const Options& options);

// The run's own, unless it was made with other options, or the corpus's labels have been corrected since. Images that
// have merely come, gone or changed are not looked at. The folder must be claimed.
Index reopen_index(Job& job, const io::RunDirectory& run, const std::vector<std::string>& corpus,
                   const Options& options);

// Gives labelled entries their content hashes, reading only files that changed since the run's index was stored, and
// stores it anew.
void update_index(Job& job, const io::RunDirectory& run, io::StoredIndex& index);

}  // namespace imk
