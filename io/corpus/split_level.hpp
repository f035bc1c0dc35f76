#pragma once

#include <optional>

#include "io/corpus/layout.hpp"

namespace imk::io {

// The first step at which the places' names make a split: one of them trains, and one is held out.
std::optional<std::size_t> find_split_level(const std::vector<Place>& places);

}  // namespace imk::io
