#pragma once

#include "io/corpus/layout.hpp"

// Refuses folder layouts whose names would probably be mistaken for classes.
namespace imk::io {

// Images that would take their label from one component of their path.
struct NamedImages {
  Step label;
  std::vector<Step> below;  // the folders below `label`
  std::size_t count = 0;
};

// Throws InputError, which names the options to give, if those components may well not be the classes.
void refuse_doubtful_classes(const std::vector<NamedImages>& locations);

}  // namespace imk::io
