#pragma once

#include <variant>

#include "pipeline/model/classifier.hpp"
#include "pipeline/python/background.hpp"

namespace imk {

// The file of an image or a set, or an image's bytes; or a view of pixels, or of a set's descriptors as rows of
// floats; or the files of a bag.
using Input = std::variant<io::Path, std::string, cv::Mat, std::vector<io::Path>>;

struct Answers {
  Matrix values;                         // inputs x classes
  std::vector<std::string> problems;     // for each input; empty if it was used
  std::vector<std::string> differences;  // likewise, how it differs from the training inputs; none if few do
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
