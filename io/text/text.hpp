#pragma once

#include <cstdio>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace imk::io {

// Without the spaces around it, no-break spaces included.
std::string trimmed(std::string_view text);
std::string lowercase(std::string_view text);
// Unicode's composed form, so that an accent is the same however it was typed. Bytes that are not UTF-8 stay as they
// are.
std::string composed(std::string text);
// For comparing names in any script.
std::string without_case(const std::string& text);
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
// "a, b, c and 7 more", for messages. There may be `others` beyond `names`.
std::string some_of(const std::vector<std::string>& names, std::size_t most = 5, std::size_t others = 0);
// The number that the whole of `text` spells, if it does.
std::optional<double> parse_number(std::string_view text);
std::string base64(std::span<const std::byte> bytes);
// Bytes that are not UTF-8 become \xE9 and the like, so that different names stay different wherever they are shown.
std::string as_utf8(std::string text);
// With control characters as \u001b and the like, so that a name can neither drive a terminal nor begin a line.
std::string printable(const std::string& text);
// Printable, and without accents. Other scripts become question marks.
std::string as_ascii(const std::string& text);
// The words, quoted so that a shell takes each as it is.
std::string shell_command(std::vector<std::string> words);
// At most its first few hundred bytes, for messages.
std::string abridged(const std::string& text);
// "1 rank" or "2 ranks".
std::string counted(std::size_t count, std::string_view noun);
// "1.5 GB", in powers of 1024.
std::string byte_size(double bytes);
// A value for --memory that is at least this: "340M" or "17G".
std::string memory_option(double bytes);
// "42 s", "3.5 min" or "2.0 h".
std::string duration(double seconds);

// For logs and summaries, which are not worth a job: a stream that cannot be written is passed over. Each line is
// made printable.
void say(std::FILE* stream, const std::string& text);

}  // namespace imk::io
