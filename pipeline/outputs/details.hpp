#pragma once

#include "io/json.hpp"
#include "pipeline/options/config.hpp"
#include "pipeline/outputs/results.hpp"
#include "pipeline/training/mistakes.hpp"

namespace imk {

// Collective. Writes details.json: what the report shows beyond results.json, timings.json and sweep.csv.
// `sweep` is what a sweep adds to it, or null.
void write_details(std::deque<Fit>& folds, const std::vector<std::vector<Mistake>>& mistakes, const Config& config,
                   const io::Json& sweep);

}  // namespace imk
