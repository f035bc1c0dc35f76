#pragma once

#include <cstdint>

#include "pipeline/arrays/matrix.hpp"

// Steps 3 and 4 of "Discriminative centers" in docs/method.md: choosing descriptors that tell a class from the rest.
namespace imk {

// Rows are candidates, and columns are images. An entry is the candidate's distance to the image's nearest descriptor.
struct CandidateDistances {
  Matrix of_class, of_rest;  // to the images of the class, and to the reference images of other classes
  // The groups of the candidates and of the class's images. A candidate cannot cover an image of the same group.
  std::vector<std::uint64_t> candidate_units, image_units;
};

struct ChosenCandidate {
  std::size_t row = 0;
  double gain = 0;  // the weighted fraction of the class's images that the candidate covered when it was chosen
};

// Greedily chooses at most `count` candidates, best first. A candidate covers an image of the class if it is nearer to
// that image than to nearly all reference images. Each choice halves the weights of the images that it covers.
std::vector<ChosenCandidate> choose_candidates(const CandidateDistances& distances, std::size_t count);

}  // namespace imk
