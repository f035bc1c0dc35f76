#pragma once

#include "pipeline/arrays/matrix.hpp"

namespace imk {

// Turns each row of logits into probabilities, and gives the logarithm of what it was divided by. The columns are a
// multiple of kMaxLanes, of which those beyond `classes` are only room.
std::vector<float> softmax_of_rows(Matrix& logits, std::size_t classes);

}  // namespace imk
