#pragma once

#include "pipeline/arrays/matrix.hpp"

namespace imk {

// Turns each row of logits into probabilities, and returns each row's log-sum-exp. The number of columns is a multiple
// of kMaxLanes, and the columns beyond `classes` are padding.
std::vector<float> softmax_of_rows(Matrix& logits, std::size_t classes);

}  // namespace imk
