#pragma once

#include "pipeline/options/options.hpp"

namespace imk {

// What a run was asked to do, as config.toml holds it.
struct Config {
  std::vector<std::string> corpus;
  bool sweep = false;
  bool written_by_imk = false;  // the config was read from a file that states a format version
  Settings settings;
  Settings given;  // the settings that were given explicitly, and do not come from the preset
  // The options that earlier commands gave the run folder and this command did not: `kept` still hold, and `dropped`
  // were reset.
  Settings kept, dropped;

  // Applies the preset in `changes`, if there is one, and then the other changes. Relative paths start at `folder`.
  void apply(const Settings& changes, const io::Path& folder);
  // Whether the preset depends on the size of the images, and that size has not been measured yet.
  [[nodiscard]] bool awaits_image_size() const;
  // Switches to `preset`, unless a preset was already chosen, and returns whether it did. Given options stay.
  bool prefer_preset(const std::string& preset);
};

// Every option at its default.
Config default_config(bool sweep);

// Returns only the settings in `toml`, plus the baseline values of the options that were added after its format
// version. `origin` names the text in errors.
Config parse_config(const std::string& toml, const io::Path& origin);
Config read_config(const io::Path& file);
std::string to_toml(const Config& config);

}  // namespace imk
