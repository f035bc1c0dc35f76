#pragma once

#include "pipeline/results/fit_result.hpp"

namespace imk {

// A paragraph for a paper on what the run did.
std::string methods_paragraph(Folds folds, bool sweep);

}  // namespace imk
