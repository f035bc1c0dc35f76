#pragma once

#include <deque>

#include "pipeline/training/fit.hpp"

namespace imk {

// A paragraph for a paper on what the run did. Every fold must be tuned.
std::string methods_paragraph(std::deque<Fit>& folds, bool sweep);

}  // namespace imk
