#pragma once

#include <array>

#include "pipeline/options/options.hpp"

namespace imk {

inline constexpr std::array kPresets{"fast", "paper", "accurate", "network", "sets"};

// The values under `preset` of every option that any preset sets, so that switching presets resets them all.
Settings preset_settings(const std::string& preset, bool sweep);
// The preset's overrides for small images. Empty if the preset suits any size.
Settings settings_for_small_images(const std::string& preset);

}  // namespace imk
