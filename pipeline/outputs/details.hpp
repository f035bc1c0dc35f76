#pragma once

#include "io/json.hpp"
#include "pipeline/options/config.hpp"
#include "pipeline/outputs/results.hpp"
#include "pipeline/training/mistakes.hpp"

namespace imk {

// Collective. Writes details.json: what the report shows beyond results.json, timings.json and sweep.csv.
// `mistakes` are those of each fold in turn, and `sweep` is what a sweep adds, or null.
void write_details(std::deque<Fit>& folds, const Evaluation& evaluation, std::vector<Mistake> mistakes,
                   const Config& config, const io::Json& sweep, const std::vector<std::string>& warnings);

}  // namespace imk
