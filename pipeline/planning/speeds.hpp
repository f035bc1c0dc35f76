#pragma once

#include "pipeline/costs/effort.hpp"
#include "pipeline/costs/workload.hpp"

// The speeds of this machine, from which a run's time is estimated.
namespace imk {

// Seconds to read or write a byte of a shard, from runs on real corpora.
constexpr double kShardByteSeconds = 0.4e-9;

// Collective. Gives every rank the same few images of the dataset, for `measure_speeds`.
io::Entries images_to_time(const Job& job, const io::Entries& entries, const Options& options);
Speeds measure_speeds(const Workload& work, const Describer& describer, const io::Entries& sample);
// Estimates the speeds of a fit from operation counts, without images. Takes a millisecond, and may be off by half.
Speeds likely_speeds(const Workload& work);

}  // namespace imk
