#pragma once

#include <functional>

#include "pipeline/options/options.hpp"

namespace imk {

// Each option is declared once, in table.cpp. Its flag, config key, help text and stale stages follow from that row.
struct OptionSpec {
  std::string name;
  std::string value_name;  // empty for a flag; FILE, SHEET, DIR, GLOB, NAME and NAMES keep the text as typed
  std::string fallback;    // the value under the default preset
  Stage stage;
  std::string help;  // empty for an option that only stored files have, and the command line lacks
  std::function<void(Options&, const std::string&)> parse;

  [[nodiscard]] bool is_flag() const { return value_name.empty(); }
  [[nodiscard]] bool is_path() const { return value_name == "FILE" || value_name == "SHEET" || value_name == "DIR"; }
  [[nodiscard]] bool repeats() const { return value_name == "GLOB" || value_name == "SHEET"; }
  [[nodiscard]] bool is_text() const { return is_path() || repeats() || value_name.starts_with("NAME"); }
};

// The values of a repeated option are joined into one setting, with one value on each line.
constexpr const char* kBetweenRepeats = "\n";
std::vector<std::string> repeated_values(const std::string& text);

const std::vector<OptionSpec>& option_table();
// Null for an unknown name.
const OptionSpec* find_option(const std::string& name);

}  // namespace imk
