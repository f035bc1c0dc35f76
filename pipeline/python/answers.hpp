#pragma once

#include <variant>

#include "pipeline/model/classifier.hpp"
#include "pipeline/python/background.hpp"

namespace imk {

// An image file or its bytes; or a view of pixels, or of a set's descriptors as rows of floats.
using Input = std::variant<io::Path, std::string, cv::Mat>;

struct Answers {
  Matrix values;                      // inputs x classes
  std::vector<std::string> problems;  // for each input; empty if it was used
  std::size_t without_points = 0, far_from_range = 0;
};

Answers decide_all(const Classifier& classifier, std::span<const Input> inputs, const StopCheck& check);
// For each class. Throws BadImage.
std::vector<Evidence> explain_all_classes(const Classifier& classifier, const Input& input);

}  // namespace imk
