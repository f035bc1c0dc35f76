#pragma once

#include "pipeline/options/options.hpp"

namespace imk {

// What a run was asked to do, as config.toml holds it.
struct Config {
  std::vector<std::string> corpus;
  bool sweep = false;
  bool written_by_imk = false;  // of a file, which then states its format version
  Settings settings;
  Settings given;  // those that were named, and not left to the preset
  // Of the options that the run folder had been given and this command was not: those that stay, and those that go.
  Settings kept, dropped;

  // Lays `changes` over the settings: first their preset, if they name one, then the rest. Relative paths in them
  // start at `folder`.
  void apply(const Settings& changes, const io::Path& folder);
  // Whether the preset would follow the images' size, which has not been found yet.
  [[nodiscard]] bool awaits_image_size() const;
  // Takes this preset, unless one was named. The options that were given stay.
  bool prefer_preset(const std::string& preset);
};

// Every option at its default.
Config default_config(bool sweep);

// `origin` names the text in errors. The settings are only those that it gives, and if it states an earlier format
// version, those that this version stands for.
Config parse_config(const std::string& toml, const io::Path& origin);
Config read_config(const io::Path& file);
std::string to_toml(const Config& config);

}  // namespace imk
