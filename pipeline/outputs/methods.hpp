#pragma once

#include "pipeline/results/fit_result.hpp"

namespace imk {

// Describes what the run did, as a paragraph for the methods section of a paper.
std::string methods_paragraph(Folds folds, bool sweep);

}  // namespace imk
