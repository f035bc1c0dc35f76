#pragma once

#include <array>

#include "pipeline/options/options.hpp"

namespace imk {

inline constexpr std::array kPresets{"fast", "paper", "accurate", "network", "sets"};

// The value of every option that any preset sets.
Settings preset_settings(const std::string& preset, bool sweep);
// What it sets otherwise for small images; nothing if it suits any size.
Settings settings_for_small_images(const std::string& preset);

}  // namespace imk
