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
// Extractors' names, or any of the `further` ones.
std::vector<std::string> parse_features(const std::string& text, const std::vector<const char*>& further = {});
// One or three; none for "auto".
std::vector<std::size_t> parse_bands(const std::string& text);
io::ValueRange parse_range(const std::string& text);
// Users' own names, with their capitals and without repeats. None for no text.
std::vector<std::string> parse_names(const std::string& text);
// One or three numbers; none for "auto".
std::vector<double> parse_channel_values(const std::string& text, bool positive);

// One spelling for each value: lower case, no spaces, and 30 for 30.0.
std::string canonical_value(const std::string& text);

}  // namespace imk
