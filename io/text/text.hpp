#pragma once

#include <cstdio>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// String helpers for parsing users' text, and for formatting messages.
namespace imk::io {

// Removes white space, including no-break spaces, from both ends.
std::string trimmed(std::string_view text);
std::string lowercase(std::string_view text);
// Unicode's composed form (NFC), so that an accent is equal however it was typed. Invalid UTF-8 is returned unchanged.
std::string composed(std::string text);
// Unicode case folding, for comparing names in any script.
std::string without_case(const std::string& text);
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
// "a, b, c and 7 more", for messages. `others` counts further names that are not in `names`.
std::string some_of(const std::vector<std::string>& names, std::size_t most = 5, std::size_t others = 0);
// Nothing unless the whole of `text` is a number other than NaN.
std::optional<double> parse_number(std::string_view text);
std::string base64(std::span<const std::byte> bytes);
// Bytes that are not UTF-8 become \xE9 and the like, so that different names stay different wherever they are shown.
std::string as_utf8(std::string text);
// Escapes control characters as \u001b and the like, so that a name can neither control a terminal nor begin a line.
std::string printable(const std::string& text);
// Like `printable`, but also drops accents. Other scripts become question marks.
std::string as_ascii(const std::string& text);
// Joins the words into a command line, with quotes where a shell needs them.
std::string shell_command(std::vector<std::string> words);
// Cuts a long text to its first few hundred bytes, for messages.
std::string abridged(const std::string& text);
// "1 rank" or "2 ranks".
std::string counted(std::size_t count, std::string_view noun);
// "1.5 GB", in powers of 1024.
std::string byte_size(double bytes);
// Rounds `bytes` up to a value for --memory: "340M" or "17G".
std::string memory_option(double bytes);
// "42 s", "3.5 min" or "2.0 h".
std::string duration(double seconds);

// Prints a log or a summary, with each line made printable. Write errors are ignored, since a log is not worth failing
// a job for.
void say(std::FILE* stream, const std::string& text);

}  // namespace imk::io
