#pragma once

#include "io/run_folder/run_directory.hpp"
#include "pipeline/dataset/dataset.hpp"

// A run folder records the images that were picked for a purpose, so that they cannot pass for a random sample.
namespace imk {

// Their hashes, ascending.
Contents recorded_picks(const io::RunDirectory& run);
void record_picks(const io::RunDirectory& run, const Contents& more);

}  // namespace imk
