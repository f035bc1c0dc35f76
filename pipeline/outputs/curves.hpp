#pragma once

#include "pipeline/outputs/results.hpp"

namespace imk {

// Collective, and for the first rank: the report's "curves", "flagging", "confidence", "coverage" and "similarity".
io::Json report_curves(const Workspace& workspace, const Evaluation& evaluation);

}  // namespace imk
