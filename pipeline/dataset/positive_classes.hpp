#pragma once

#include "pipeline/dataset/dataset.hpp"

namespace imk {

// The numbers of the classes that --positive names, ascending. Throws InputError for an unknown name.
Indices find_positive_classes(const Options& options, const Dataset& dataset);

}  // namespace imk
