#pragma once

#include "io/corpus/entry_reader.hpp"
#include "io/run_folder/run_directory.hpp"
#include "pipeline/model/describer.hpp"
#include "pipeline/runtime/job.hpp"

// What a sample of a corpus's images says about all of them: their bands, and where black and white lie.
namespace imk {

io::ImageSurvey survey_entry(io::EntryReader& reader, const io::Entry& entry, const io::ImageReading& reading);

// The count that the run's last survey stored; 0 if there is none.
std::size_t stored_band_count(const io::RunDirectory& run);

// Collective; each rank gives its own entries, with their hashes. Gives the describer the run's range for deep images,
// which is found once and then stored. Throws InputError for bands that the features cannot use. Unless the corpus was
// `listed` afresh, a stored range is trusted and no image is read.
void survey_range(Job& job, const io::RunDirectory& run, const io::Entries& entries, bool listed, Describer& describer);

}  // namespace imk
