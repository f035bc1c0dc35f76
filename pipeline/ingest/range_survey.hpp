#pragma once

#include "io/corpus/entry_reader.hpp"
#include "io/run_folder/run_directory.hpp"
#include "pipeline/model/describer.hpp"
#include "pipeline/runtime/job.hpp"

// Estimates from a sample of a corpus's images their number of bands, and the pixel values of black and white.
namespace imk {

io::ImageSurvey survey_entry(io::EntryReader& reader, const io::Entry& entry, const io::ImageReading& reading);

// The number of bands that the run's last survey stored, or 0.
std::size_t stored_band_count(const io::RunDirectory& run);

// Collective. Each rank passes its block of the hashed entries. Gives the describer the run's range for deep images,
// which is found once and then stored. Throws InputError for bands that the features cannot use. Unless the corpus was
// `listed` afresh, a stored range is trusted and no image is read.
void survey_range(Job& job, const io::RunDirectory& run, const io::Entries& entries, bool listed, Describer& describer);

}  // namespace imk
