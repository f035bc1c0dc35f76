#pragma once

#include "pipeline/report/figure.hpp"
#include "pipeline/report/sweep_table.hpp"

namespace imk {

// The paper's figures 7, 8 and 9.
std::vector<Figure> sweep_figures(const SweepTable& table);

}  // namespace imk
