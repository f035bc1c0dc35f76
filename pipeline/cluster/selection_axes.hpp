#pragma once

#include "pipeline/arrays/targets.hpp"

// The few directions that matter among what one center selects. `selections` has a row for each image, and both
// functions return `count` orthonormal columns.
namespace imk {

// The directions in which the selections vary most.
Matrix axes_by_variance(Matrix selections, std::size_t count);
// The leading directions of B + 0.05 T, where B is the scatter of the classes' means and T the total scatter. T fills
// the axes that few classes leave free.
Matrix axes_by_class(Matrix selections, const Targets& labels, std::size_t count);

}  // namespace imk
