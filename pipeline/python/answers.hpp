#pragma once

#include <variant>

#include "pipeline/model/classifier.hpp"
#include "pipeline/python/background.hpp"

namespace imk {

// One input of a prediction from Python: the path of an image or a set; an image file's bytes; a view of pixels, or of
// a set's descriptors as rows of floats; or the paths of a bag's members.
using Input = std::variant<io::Path, std::string, cv::Mat, std::vector<io::Path>>;

struct Answers {
  Matrix values;                         // inputs x classes
  std::vector<std::string> problems;     // for each input, why it was skipped; empty if it was used
  std::vector<std::string> differences;  // for each input, how it differs from the training inputs; none if few differ
  std::size_t without_points = 0, far_from_range = 0;
};

Answers decide_all(const Classifier& classifier, std::span<const Input> inputs, const StopCheck& check);

struct Explained {
  std::vector<Evidence> of_classes;
  Indices members;  // the places of a bag's files, in the order of their descriptors
};
// Throws BadImage.
Explained explain_all_classes(const Classifier& classifier, const Input& input);

}  // namespace imk
