#pragma once

#include "io/corpus/layout.hpp"

namespace imk::io {

// Images that would be labelled by a name on the way to them.
struct NamedImages {
  Step label;
  std::vector<Step> below;  // the folders below that one
  std::size_t count = 0;
};

// Throws InputError, with what to type, where those names may well not be the classes.
void refuse_doubtful_classes(const std::vector<NamedImages>& places);

}  // namespace imk::io
