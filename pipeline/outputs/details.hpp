#pragma once

#include "pipeline/options/config.hpp"
#include "pipeline/outputs/results.hpp"

namespace imk {

// Collective. Writes details.json: what the report shows beyond results.json, timings.json and sweep.csv. The first
// fold must have its diagnostics. `sweep` holds the details of a sweep, or null.
void write_details(Folds folds, const Evaluation& evaluation, const Config& config, const io::Json& sweep,
                   const std::vector<std::string>& warnings);

}  // namespace imk
