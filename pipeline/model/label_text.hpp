#pragma once

#include "io/corpus/label_lists.hpp"
#include "io/text/text.hpp"
#include "pipeline/arrays/targets.hpp"

// Between the text of an entry's label and its classes.
namespace imk {

inline std::vector<std::string> label_names(const std::string& text, bool exclusive) {
  return exclusive ? std::vector{text} : io::labels_in(text);
}

// The names of `labels`, joined as in output files.
inline std::string label_text(const std::vector<std::string>& classes, Labels labels) {
  std::vector<std::string> names;
  for (const int label : labels) names.push_back(classes[label]);
  return io::join(names, "|");
}

}  // namespace imk
