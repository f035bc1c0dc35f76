#pragma once

#include "io/text/json.hpp"
#include "pipeline/options/config.hpp"
#include "pipeline/outputs/results.hpp"
#include "pipeline/results/fit_result.hpp"

namespace imk {

// Collective. Writes details.json: what the report shows beyond results.json, timings.json and sweep.csv.
// The first fold must have its diagnostics. `sweep` is what a sweep adds, or null.
void write_details(Folds folds, const Evaluation& evaluation, const Config& config, const io::Json& sweep,
                   const std::vector<std::string>& warnings);

}  // namespace imk
