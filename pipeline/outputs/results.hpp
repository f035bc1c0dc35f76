#pragma once

#include "pipeline/outputs/held_out.hpp"

namespace imk {

// Collective. results.json, predictions.csv and suspects.csv, once every fold has its machines and decisions.
void write_results(std::deque<Fit>& folds);

}  // namespace imk
