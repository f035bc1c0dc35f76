#pragma once

#include <cstdint>

#include "pipeline/arrays/matrix.hpp"

// Choosing, among descriptors of one class, those that tell it from the rest.
namespace imk {

// Rows are candidates, and columns are images. An entry is the distance to that image's nearest descriptor.
struct CandidateDistances {
  Matrix of_class, of_rest;
  // An image of the class says nothing for a candidate from its own unit.
  std::vector<std::uint64_t> candidate_units, image_units;
};

struct ChosenCandidate {
  std::size_t row = 0;
  double gain = 0;  // the share of the class's images that it finds, by the weights that they still had
};

// At most `count`, best first. A candidate finds an image of the class that comes nearer to it than nearly all of the
// rest do. Each one that is chosen halves the weight of the images that it finds, so that later ones find others.
std::vector<ChosenCandidate> choose_candidates(const CandidateDistances& distances, std::size_t count);

}  // namespace imk
