#pragma once

#include <functional>

#include "pipeline/options/options.hpp"

namespace imk {

// An option is declared once, here. Its flag, config key, help text and staleness all follow.
struct OptionSpec {
  std::string name;
  std::string value_name;  // empty for a flag; FILE, SHEET, DIR, GLOB, NAME and NAMES mark users' own text
  std::string fallback;    // the value under the default preset
  Stage stage;
  std::string help;  // empty for an option that only stored files have, and that has no flag
  std::function<void(Options&, const std::string&)> parse;

  [[nodiscard]] bool is_flag() const { return value_name.empty(); }
  [[nodiscard]] bool is_path() const { return value_name == "FILE" || value_name == "SHEET" || value_name == "DIR"; }
  [[nodiscard]] bool repeats() const { return value_name == "GLOB" || value_name == "SHEET"; }
  [[nodiscard]] bool is_text() const { return is_path() || repeats() || value_name.starts_with("NAME"); }
};

// The setting of an option that repeats has one value a line.
constexpr const char* kBetweenRepeats = "\n";
std::vector<std::string> repeated_values(const std::string& text);

const std::vector<OptionSpec>& option_table();
// Null for an unknown name.
const OptionSpec* find_option(const std::string& name);

}  // namespace imk
