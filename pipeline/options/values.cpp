#include "pipeline/options/values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>

#include "io/text/text.hpp"
#include "pipeline/features/extractor.hpp"

namespace imk {
namespace {

constexpr double kLargest = 1e15;

double bounded(const std::string& text, double least, const std::string& zero_word, bool whole) {
  if (!zero_word.empty() && text == zero_word) return 0;
  const auto number = io::parse_number(text);
  if (!number || *number < least || *number > kLargest || (whole && *number != std::floor(*number))) {
    throw std::invalid_argument(fmt::format("a {}number of at least {}{}", whole ? "whole " : "", least,
                                            zero_word.empty() ? "" : ", or " + zero_word));
  }
  return *number;
}

}  // namespace

std::size_t parse_count(const std::string& text, std::size_t least, const std::string& zero_word) {
  return static_cast<std::size_t>(bounded(text, static_cast<double>(least), zero_word, true));
}

double parse_real(const std::string& text, double least, const std::string& zero_word) {
  return bounded(text, least, zero_word, false);
}

std::vector<double> parse_reals(const std::string& text, double least, bool infinity_allowed) {
  std::vector<double> values;
  for (const auto& part : io::split(text, ',')) {
    const double value = parse_real(part, least, infinity_allowed ? "inf" : "");
    values.push_back(value == 0 ? HUGE_VAL : value);
  }
  std::sort(values.begin(), values.end());
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

double parse_share(const std::string& text) {
  const bool percent = text.ends_with('%');
  const double share =
      io::parse_number(text.substr(0, text.size() - (percent ? 1 : 0))).value_or(-1) / (percent ? 100 : 1);
  if (share < 0 || share > 1) throw std::invalid_argument("a share from 0 to 1, or a percentage such as 20%");
  return share;
}

double parse_memory(const std::string& text) {
  if (text == "auto") return 0;
  const std::size_t end = text.find_first_of("kmgt");
  const auto number = io::parse_number(io::trimmed(text.substr(0, end)));
  const std::string unit = end == std::string::npos ? "?" : text.substr(end + 1);
  if (!number || *number <= 0 || (!unit.empty() && unit != "b" && unit != "ib")) {
    throw std::invalid_argument("a size with its unit, such as 512M or 16G");
  }
  return *number * std::pow(1024.0, 1 + std::string_view("kmgt").find(text[end]));
}

bool parse_flag(const std::string& text) { return parse_choice(text, std::array{"false", "true"}) == 1; }

std::size_t parse_choice(const std::string& text, std::span<const char* const> choices) {
  const auto found = std::find(choices.begin(), choices.end(), text);
  if (found == choices.end()) throw std::invalid_argument("one of " + io::join({choices.begin(), choices.end()}, ", "));
  return static_cast<std::size_t>(found - choices.begin());
}

std::vector<std::string> parse_features(const std::string& text, const std::vector<const char*>& further) {
  std::vector<const char*> known;
  for (const ExtractorKind& kind : extractor_kinds()) known.push_back(kind.name.c_str());
  known.insert(known.end(), further.begin(), further.end());
  std::vector<std::string> names;
  for (const auto& name : io::split(text, ',')) {
    parse_choice(name, known);
    if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
  }
  return names;
}

std::vector<std::size_t> parse_bands(const std::string& text) {
  std::vector<std::size_t> bands;
  if (text == "auto") return bands;
  for (const auto& part : io::split(text, ',')) bands.push_back(parse_count(part, 1));
  if (bands.size() != 1 && bands.size() != 3)
    throw std::invalid_argument("one band or three, counted from 1, as in 4,3,2");
  return bands;
}

io::ValueRange parse_range(const std::string& text) {
  const auto ends = io::split(text, ',');
  const io::ValueRange range{io::parse_number(ends.front()).value_or(NAN), io::parse_number(ends.back()).value_or(NAN)};
  if (ends.size() != 2 || !std::isfinite(range.span()) || range.span() <= 0) {
    throw std::invalid_argument("auto, or the values of black and of a greater white, as in 0,4095");
  }
  return range;
}

std::vector<std::string> parse_names(const std::string& text) {
  std::vector<std::string> names;
  for (const auto& part : io::split(text, ',')) {
    const std::string name = io::trimmed(part);
    if (!name.empty() && std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
  }
  return names;
}

std::vector<double> parse_channel_values(const std::string& text, bool positive) {
  std::vector<double> values;
  if (text == "auto") return values;
  for (const auto& part : io::split(text, ',')) values.push_back(io::parse_number(part).value_or(HUGE_VAL));
  const auto sound = [&](double value) { return std::isfinite(value) && (value > 0 || !positive); };
  if ((values.size() != 1 && values.size() != 3) || !std::all_of(values.begin(), values.end(), sound)) {
    throw std::invalid_argument(fmt::format("one or three {}numbers, for pixels from 0 to 1, such as 0.5 or {}",
                                            positive ? "positive " : "",
                                            positive ? "0.229,0.224,0.225" : "0.485,0.456,0.406"));
  }
  return values;
}

std::string canonical_value(const std::string& text) {
  std::string canonical;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.size(), text.find_first_of(",:=/", start));
    const std::string word = io::lowercase(io::trimmed(text.substr(start, end - start)));
    const auto number = io::parse_number(word);
    canonical += (number ? fmt::format("{}", *number) : word) + text.substr(end, 1);
    start = end + 1;
  }
  return canonical;
}

}  // namespace imk
