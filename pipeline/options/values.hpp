#pragma once

#include <span>
#include <string>
#include <vector>

#include "io/image/reading.hpp"

// Parsers for option values. Each throws std::invalid_argument with what it expected.
namespace imk {

// `zero_word`, such as "auto", stands for 0.
std::size_t parse_count(const std::string& text, std::size_t least, const std::string& zero_word = "");
double parse_real(const std::string& text, double least, const std::string& zero_word = "");
// Ascending, without repeats.
std::vector<double> parse_reals(const std::string& text, double least, bool infinity_allowed);
double parse_share(const std::string& text);
double parse_memory(const std::string& text);
bool parse_flag(const std::string& text);
std::size_t parse_choice(const std::string& text, std::span<const char* const> choices);
// A comma-separated list of extractors' names or `further` names, without repeats.
std::vector<std::string> parse_features(const std::string& text, const std::vector<const char*>& further = {});
// One or three band numbers; empty for "auto".
std::vector<std::size_t> parse_bands(const std::string& text);
io::ValueRange parse_range(const std::string& text);
// A comma-separated list of names, with their case kept and without repeats.
std::vector<std::string> parse_names(const std::string& text);
// One or three numbers; empty for "auto".
std::vector<double> parse_channel_values(const std::string& text, bool positive);

// One spelling for each value: lower case, no spaces, and 30 for 30.0.
std::string canonical_value(const std::string& text);

}  // namespace imk
