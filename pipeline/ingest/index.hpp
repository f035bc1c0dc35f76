#pragma once

#include "io/run_folder/run_directory.hpp"
#include "io/store/index_file.hpp"
#include "pipeline/runtime/job.hpp"

// The index: the stored list of a corpus's entries, with their hashes. All functions are collective, and each rank
// holds an even block of the entries.
namespace imk {

struct Index {
  io::StoredIndex table;
  bool listed = true;  // whether this job has listed the corpus, so that the index is not stored yet
};

// Lists the corpus. The entries have no hashes yet.
Index list_index(Job& job, const std::vector<std::string>& corpus, const Options& options);

// Loads the run's index. Lists the corpus again if the index was made with other options, or if labels have changed.
// Images that were only added, removed or edited cause no new listing. The run folder must be claimed.
Index reopen_index(Job& job, const io::RunDirectory& run, const std::vector<std::string>& corpus,
                   const Options& options);

// Gives content hashes to the entries that the run reads, and stores the index. Reads only the files that have changed
// since the run's index was last stored.
void update_index(Job& job, const io::RunDirectory& run, const Options& options, io::StoredIndex& index);

}  // namespace imk
