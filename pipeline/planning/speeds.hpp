#pragma once

#include "pipeline/costs/effort.hpp"
#include "pipeline/costs/workload.hpp"

namespace imk {

// Seconds to read or write a byte of a shard, from runs on real corpora.
constexpr double kShardByteSeconds = 0.4e-9;

// Collective. A few of the dataset's images, for every rank.
io::Entries images_to_time(const Job& job, const io::Entries& entries, const Dataset& dataset);
Speeds measure_speeds(const Workload& work, const Describer& describer, const io::Entries& sample);
// Those of the fits, from their arithmetic alone. It takes a millisecond, and may be off by half.
Speeds likely_speeds(const Workload& work);

}  // namespace imk
