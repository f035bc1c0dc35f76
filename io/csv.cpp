#include "io/csv.hpp"

#include <csv.h>
#include <iconv.h>

#include <algorithm>
#include <memory>

#include "io/error.hpp"
#include "io/text.hpp"

namespace imk::io {
namespace {

// Apostrophes before the sign count too, so that text which starts with one survives the round trip.
bool looks_like_formula(std::string_view text) {
  const std::size_t first = text.find_first_not_of('\'');
  return first != std::string_view::npos && std::string_view("=+-@\t\r").find(text[first]) != std::string_view::npos;
}

// How many leading bytes are UTF-8 text.
std::size_t text_length(std::string& text) {
  const std::unique_ptr<void, decltype(&iconv_close)> decoder(iconv_open("UTF-8", "UTF-8"), iconv_close);
  std::string copy = text;
  char *in = text.data(), *out = copy.data();
  std::size_t unread = text.size(), room = copy.size();
  iconv(decoder.get(), &in, &unread, &out, &room);
  return std::min(text.size() - unread, text.find('\0'));
}

struct Collector {
  std::vector<CsvRow> rows;
  CsvRow row{.line = 1};
  std::size_t line = 1;
};

void collect_cell(void* data, std::size_t size, void* collector) {
  std::string cell = size == 0 ? "" : trimmed({static_cast<const char*>(data), size});
  if (cell.starts_with('\'') && looks_like_formula(cell)) cell.erase(0, 1);
  static_cast<Collector*>(collector)->row.cells.push_back(std::move(cell));
}

void collect_row(int /*terminator*/, void* data) {
  auto& collector = *static_cast<Collector*>(data);
  auto& cells = collector.row.cells;
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  if (!cells.empty()) collector.rows.push_back(std::move(collector.row));
  collector.row = {.line = collector.line + 1};
}

}  // namespace

std::string read_sheet_text(const Path& path) {
  std::string raw = read_text(path), text;
  if (raw.starts_with("\ufeff")) raw.erase(0, 3);
  text.reserve(raw.size());
  for (std::size_t i = 0; i < raw.size(); ++i) {
    if (raw[i] != '\n' || i == 0 || raw[i - 1] != '\r') text += raw[i] == '\r' ? '\n' : raw[i];
  }
  if (const std::size_t length = text_length(text); length < text.size()) {
    throw InputError("{}, line {}: not UTF-8 text; save the sheet as \"CSV UTF-8\"", path.string(),
                     1 + std::count(text.data(), text.data() + length, '\n'));
  }
  return text;
}

std::vector<CsvRow> parse_csv(std::string_view text, char delimiter) {
  csv_parser storage{};
  csv_init(&storage, CSV_REPALL_NL);
  const std::unique_ptr<csv_parser, decltype(&csv_free)> parser(&storage, csv_free);
  csv_set_delim(parser.get(), static_cast<unsigned char>(delimiter));
  csv_set_space_func(parser.get(), [](unsigned char letter) { return letter == ' ' ? 1 : 0; });
  Collector collector;
  for (; !text.empty(); ++collector.line) {
    const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    csv_parse(parser.get(), line.data(), line.size(), collect_cell, collect_row, &collector);
    text.remove_prefix(line.size());
  }
  csv_set_opts(parser.get(), CSV_STRICT | CSV_STRICT_FINI);
  if (csv_fini(parser.get(), collect_cell, collect_row, &collector) != 0) {
    collector.row.unclosed_quote = true;
    collector.rows.push_back(collector.row);
  }
  return collector.rows;
}

std::string csv_text(std::string_view text) {
  std::string cell = (looks_like_formula(text) ? "'" : "") + std::string(text);
  if (cell.find_first_of(",;\t\"\r\n") == std::string::npos) return cell;
  std::string quoted(2 * cell.size() + 2, '\0');
  quoted.resize(csv_write(quoted.data(), quoted.size(), cell.data(), cell.size()));
  return quoted;
}

}  // namespace imk::io
