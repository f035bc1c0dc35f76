#include "io/text/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <glib.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <memory>

namespace imk::io {
namespace {

// Copies a string that GLib has allocated, and frees the original.
std::string from_glib(char* text) {
  const std::unique_ptr<char, decltype(&g_free)> owner(text, g_free);
  return text;
}

bool is_utf8(const std::string& text) { return g_utf8_validate_len(text.data(), text.size(), nullptr) != FALSE; }

}  // namespace

std::string trimmed(std::string_view text) {
  constexpr std::array<std::string_view, 5> kSpaces{" ", "\t", "\r", "\n", "\u00a0"};
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const auto space : kSpaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return std::string(text);
}

std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

std::string composed(std::string text) {
  if (g_str_is_ascii(text.c_str()) != FALSE || !is_utf8(text)) return text;
  return from_glib(g_utf8_normalize(text.c_str(), -1, G_NORMALIZE_NFC));
}

std::string without_case(const std::string& text) {
  return is_utf8(text) ? from_glib(g_utf8_casefold(text.c_str(), -1)) : lowercase(text);
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.size(), text.find(separator, start));
    parts.emplace_back(text.substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::to_string(fmt::join(parts, separator));
}

std::string as_utf8(std::string text) {
  const char* end = nullptr;
  for (std::size_t from = 0; g_utf8_validate_len(&text[from], text.size() - from, &end) == FALSE;) {
    from = static_cast<std::size_t>(end - text.data());
    text.replace(from, 1, fmt::format("\\x{:02X}", static_cast<unsigned char>(*end)));
  }
  return text;
}

std::string printable(const std::string& text) {
  const auto reorders = [](gunichar code) {
    return (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  };
  const std::string valid = as_utf8(text);
  std::string shown;
  for (const char* letter = valid.c_str(); *letter != '\0'; letter = g_utf8_next_char(letter)) {
    const gunichar code = g_utf8_get_char(letter);
    const bool control = g_unichar_iscntrl(code) != FALSE || reorders(code);
    shown += control ? fmt::format("\\u{:04x}", code) : std::string(letter, g_utf8_next_char(letter) - letter);
  }
  return shown;
}

std::string as_ascii(const std::string& text) { return from_glib(g_str_to_ascii(printable(text).c_str(), "C")); }

std::string shell_command(std::vector<std::string> words) {
  const auto is_plain = [](char letter) {
    return g_ascii_isalnum(letter) || std::string_view("-_./:,=+").find(letter) != std::string_view::npos;
  };
  for (std::string& word : words) {
    if (word.empty() || !std::ranges::all_of(word, is_plain)) word = from_glib(g_shell_quote(word.c_str()));
  }
  return join(words, " ");
}

std::string abridged(const std::string& text) {
  constexpr std::size_t kMostBytes = 300;
  return text.size() <= kMostBytes ? text : as_utf8(text.substr(0, kMostBytes)) + "...";
}

std::string some_of(const std::vector<std::string>& names, std::size_t most, std::size_t others) {
  std::vector<std::string> shown;
  for (const std::string& name : std::span(names).first(std::min(most, names.size()))) shown.push_back(abridged(name));
  others += names.size() - shown.size();
  return join(shown, ", ") + (others > 0 ? fmt::format(" and {} more", others) : "");
}

std::optional<double> parse_number(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || std::isnan(number)) return std::nullopt;
  return number;
}

std::string base64(std::span<const std::byte> bytes) {
  return from_glib(g_base64_encode(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size()));
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string byte_size(double bytes) {
  constexpr std::array kUnits{"KB", "MB", "GB", "TB"};
  std::size_t unit = 0;
  for (bytes /= 1024; bytes >= 1024 && unit + 1 < kUnits.size(); bytes /= 1024) ++unit;
  return fmt::format("{:.{}f} {}", bytes, bytes < 100 ? 1 : 0, kUnits.at(unit));
}

std::string memory_option(double bytes) {
  constexpr double kMegabyte = 1 << 20, kGigabyte = 1 << 30, kStep = 10;
  if (bytes > kStep * kGigabyte) return fmt::format("{:.0f}G", std::ceil(bytes / kGigabyte));
  return fmt::format("{:.0f}M", kStep * std::ceil(bytes / kMegabyte / kStep));
}

std::string duration(double seconds) {
  if (seconds >= 5400) return fmt::format("{:.1f} h", seconds / 3600);
  if (seconds >= 120) return fmt::format("{:.1f} min", seconds / 60);
  return fmt::format("{:.{}f} s", seconds, seconds < 10 ? 2 : 0);
}

void say(std::FILE* stream, const std::string& text) {
  std::vector<std::string> lines = split(text, '\n');
  for (std::string& line : lines) line = printable(line);
  std::fputs(join(lines, "\n").c_str(), stream);
}

}  // namespace imk::io
