#pragma once

#include "pipeline/dataset/dataset.hpp"

namespace imk {

// The numbers of those that --positive names, ascending. Throws InputError for a name that is no class.
Indices find_positive_classes(const Options& options, const Dataset& dataset);

}  // namespace imk
