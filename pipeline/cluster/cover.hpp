#pragma once

#include "pipeline/arrays/matrix.hpp"

namespace imk {

// Some candidates, and a pool of images that the chosen candidates are to stand for.
struct CoverProblem {
  Matrix similarities;         // candidates x pool
  std::vector<float> covered;  // for each image of the pool, its similarity to the nearest image that is chosen already
  std::vector<float> weights;  // for each image of the pool
};

// MaxHerding (Bae, Noh and Sutherland, 2024). Each step takes the candidate that most raises the weighted sum of
// `covered`, and of equally good candidates the first. Returns `count` candidates, in the order of the steps.
Indices greedy_cover(CoverProblem problem, std::size_t count);

}  // namespace imk
