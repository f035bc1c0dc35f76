#include "pipeline/options/config.hpp"

#include <toml++/toml.h>

#include <algorithm>
#include <sstream>

#include "io/error.hpp"
#include "io/store/format.hpp"
#include "io/text/csv.hpp"
#include "io/text/text.hpp"
#include "pipeline/options/baseline.hpp"
#include "pipeline/options/presets.hpp"
#include "pipeline/options/table.hpp"
#include "pipeline/options/values.hpp"

namespace imk {
namespace {

// The text of a scalar, or the texts of an array's elements.
std::vector<std::string> texts_of(const toml::node& node) {
  const auto text_of = [](const toml::node& scalar) -> std::string {
    if (scalar.is_string()) return scalar.ref<std::string>();
    if (scalar.is_boolean()) return scalar.ref<bool>() ? "true" : "false";
    return scalar.is_number() ? fmt::format("{}", scalar.value_or(HUGE_VAL)) : "(not a number or a string)";
  };
  if (!node.is_array()) return {text_of(node)};
  std::vector<std::string> texts;
  for (const toml::node& element : *node.as_array()) texts.push_back(text_of(element));
  return texts;
}

// The option whose name shares the most pairs of letters with `name`.
std::string nearest_option(const std::string& name) {
  const auto likeness = [&](const OptionSpec& spec) {
    const std::string padded = " " + name + " ", other = " " + spec.name + " ";
    double shared = 0;
    for (std::size_t i = 0; i + 1 < padded.size(); ++i) {
      shared += other.find(padded.substr(i, 2)) == std::string::npos ? 0 : 1;
    }
    return shared / static_cast<double>(padded.size() + other.size());
  };
  const auto less_alike = [&](const OptionSpec& a, const OptionSpec& b) { return likeness(a) < likeness(b); };
  return std::max_element(option_table().begin(), option_table().end(), less_alike)->name;
}

// Whether `changes` give --network although no chosen feature would use it, which selects the network preset.
bool brings_network(const Settings& changes, const Settings& before) {
  const bool network = changes.contains("network") && !changes.at("network").empty();
  const bool features_chosen =
      changes.contains("features") || before.at("features").find("network") != std::string::npos;
  return network && !features_chosen;
}

std::string absolute_paths(const std::string& value, const io::Path& folder) {
  std::vector<std::string> paths = repeated_values(value);
  for (std::string& path : paths) path = std::filesystem::absolute(folder / path);
  return io::join(paths, kBetweenRepeats);
}

std::string toml_string(const std::string& text) {
  std::ostringstream out;
  out << toml::toml_formatter(toml::value(text), toml::format_flags::allow_unicode_strings);
  return out.str();
}

std::string toml_list(std::vector<std::string> texts) {
  for (std::string& text : texts) text = toml_string(text);
  return "[" + io::join(texts, ", ") + "]";
}

std::string toml_value(const OptionSpec& spec, const std::string& value) {
  const bool is_one_path = spec.is_path() && repeated_values(value).size() <= 1;
  if (spec.repeats() && !is_one_path) return toml_list(repeated_values(value));
  const bool bare = spec.is_flag() || (!spec.is_text() && io::parse_number(value));
  return bare ? value : toml_string(value);
}

}  // namespace

void Config::apply(const Settings& changes, const io::Path& folder) {
  if (changes.contains("preset")) {
    for (const auto& setting : preset_settings(canonical_value(changes.at("preset")), sweep))
      given.erase(setting.first);
  } else if (brings_network(changes, settings)) {
    settings["preset"] = "network";
    given.erase("features");
  }
  for (const auto& [name, value] : changes) {
    const OptionSpec& spec = *find_option(name);
    settings[name] = spec.is_text() ? value : canonical_value(value);
    if (spec.is_path()) settings[name] = absolute_paths(value, folder);
    given[name] = settings[name];
  }
  // The preset's values for small images suit only its small-image features, so they do not apply if --features is
  // given.
  const bool small = settings.at("image-size") == "small" && !given.contains("features");
  Settings of_preset = small ? settings_for_small_images(settings.at("preset")) : Settings();
  of_preset.merge(preset_settings(settings.at("preset"), sweep));
  for (const auto& [name, value] : of_preset) {
    if (!given.contains(name)) settings[name] = value;
  }
}

bool Config::awaits_image_size() const {
  const bool adapts = !given.contains("features") && !settings_for_small_images(settings.at("preset")).empty();
  return adapts && settings.at("image-size") == "auto";
}

bool Config::prefer_preset(const std::string& preset) {
  if (given.contains("preset") || settings.at("preset") != find_option("preset")->fallback) return false;
  settings["preset"] = preset;
  apply({}, "");
  return true;
}

Config default_config(bool sweep) {
  Config config{.sweep = sweep};
  for (const OptionSpec& spec : option_table()) config.settings[spec.name] = spec.fallback;
  return config;
}

Config parse_config(const std::string& toml, const io::Path& origin) {
  toml::table table;
  try {
    table = toml::parse(toml);
  } catch (const toml::parse_error& error) {
    throw io::InputError("{}, line {}: {}; write each option as name = 5 or name = \"text\"", origin.string(),
                         error.source().begin.line, error.description());
  }
  io::check_format_version(origin, table["format-version"].value_or(0.0));
  Config config{.written_by_imk = table.contains("format-version")};
  std::map<std::string, std::size_t> lines;  // of the settings
  for (const auto& [key, node] : table) {
    std::string name = io::lowercase(key.str());
    std::replace(name.begin(), name.end(), '_', '-');
    if (name == "corpus") {
      config.corpus = texts_of(node);
    } else if (name == "sweep") {
      config.sweep = node.value_or(false);
    } else if (name != "format-version") {
      const OptionSpec* spec = find_option(name);
      config.settings[name] = io::join(texts_of(node), spec != nullptr && spec->repeats() ? kBetweenRepeats : ",");
      lines[name] = key.source().begin.line;
    }
  }
  if (config.written_by_imk) upgrade_stored_settings(config.settings, table["format-version"].value_or(0));
  for (const auto& [name, value] : config.settings) {
    if (find_option(name) != nullptr) continue;
    throw io::InputError("{}, line {}: unknown option '{}'; did you mean '{}'? 'imk run --help' lists them",
                         origin.string(), lines[name], name, nearest_option(name));
  }
  return config;
}

Config read_config(const io::Path& file) {
  return parse_config(io::sheet_text(file, io::read_sheet_bytes(file)), file);
}

std::string to_toml(const Config& config) {
  std::string toml = fmt::format("format-version = {}\ncorpus = {}\nsweep = {}\n", io::format_version_of("config"),
                                 toml_list(config.corpus), config.sweep);
  for (const OptionSpec& spec : option_table()) {
    if (!config.settings.contains(spec.name)) continue;
    toml += fmt::format("{} = {}\n", spec.name, toml_value(spec, config.settings.at(spec.name)));
  }
  return toml;
}

}  // namespace imk
