#include "io/text/csv.hpp"

#include <glib.h>

#include <algorithm>

#include "io/error.hpp"
#include "io/system/foreign_format.hpp"
#include "io/system/input_memory.hpp"
#include "io/text/text.hpp"

namespace imk::io {
namespace {

// Leading apostrophes are skipped, so that a text such as '=a is escaped too, and is read back unchanged.
bool looks_like_formula(std::string_view text) {
  const std::size_t first = text.find_first_not_of('\'');
  return first != std::string_view::npos && std::string_view("=+-@\t\r").find(text[first]) != std::string_view::npos;
}

void refuse_binary(const Path& path, std::string_view start) {
  if (const std::string format = foreign_format(start); !format.empty()) {
    throw InputError("{} is {}, where imk expects text; save it as \"CSV UTF-8\"", path.string(), format);
  }
  if (const std::size_t zero = start.find('\0'); zero != std::string_view::npos) {
    throw InputError("{}, line {}: not UTF-8 text; save the sheet as \"CSV UTF-8\"", path.string(),
                     1 + std::count(start.data(), start.data() + zero, '\n'));
  }
}

// Removes one cell from the front of `text`, up to the delimiter or line end. As in spreadsheets, a quote is special
// only at the start of a cell.
std::string take_cell(std::string_view& text, char delimiter, CsvRow& row) {
  const auto take_until = [&](std::size_t end) {
    const std::string_view taken = text.substr(0, end);
    text.remove_prefix(taken.size());
    return taken;
  };
  std::string cell;
  take_until(text.find_first_not_of(' '));
  row.quoted.push_back(text.starts_with('"'));
  while (text.starts_with('"')) {
    take_until(1);
    cell += take_until(text.find('"'));
    row.unclosed_quote = take_until(1).empty();
    if (text.starts_with('"')) cell += '"';
  }
  cell = trimmed(cell.append(take_until(text.find_first_of(std::string{delimiter, '\n'}))));
  return cell.starts_with('\'') && looks_like_formula(cell) ? cell.substr(1) : cell;
}

}  // namespace

void SheetBytes::add(std::string_view piece) {
  constexpr std::size_t kLongestLine = 1 << 20;
  constexpr double kMemoryPerByte = 8;  // as text, cells and entries; short rows take more
  if (bytes.empty()) refuse_binary(name_, piece);
  if (const std::size_t end = piece.find_last_of("\r\n"); end != std::string_view::npos)
    line_start_ = bytes.size() + end;
  bytes += piece;
  if (bytes.size() - line_start_ > kLongestLine) {
    throw InputError("{}, line {}: longer than the limit of {}; save the sheet as CSV, with a line for each row",
                     name_.string(), 1 + std::count(bytes.begin(), bytes.end(), '\n'), byte_size(kLongestLine));
  }
  // Memory is checked only after the line limit could have been hit, since more memory would not cure an endless line.
  if (bytes.size() <= 2 * kLongestLine) return;
  require_memory(kMemoryPerByte * static_cast<double>(std::max<std::uint64_t>(size_, bytes.size())),
                 "reading " + name_.string());
}

std::string read_sheet_bytes(const Path& path) {
  SheetBytes sheet(path, file_state(path).size);
  read_in_pieces(path, [&](std::string_view piece) { sheet.add(piece); });
  return std::move(sheet.bytes);
}

std::string sheet_text(const Path& path, std::string_view raw) {
  refuse_binary(path, raw);
  std::string text;
  if (raw.starts_with("\ufeff")) raw.remove_prefix(3);
  text.reserve(raw.size());
  for (std::size_t i = 0; i < raw.size(); ++i) {
    if (raw[i] != '\n' || i == 0 || raw[i - 1] != '\r') text += raw[i] == '\r' ? '\n' : raw[i];
  }
  if (const char* end = nullptr; g_utf8_validate_len(text.data(), text.size(), &end) == FALSE) {
    throw InputError("{}, line {}: not UTF-8 text; save the sheet as \"CSV UTF-8\"", path.string(),
                     1 + std::count(text.c_str(), end, '\n'));
  }
  return text;
}

std::vector<CsvRow> parse_csv(std::string_view text, char delimiter) {
  std::vector<CsvRow> rows;
  for (std::size_t line = 1; !text.empty();) {
    CsvRow row{line};
    const char* start = text.data();
    for (bool more = true; more;) {
      row.cells.push_back(take_cell(text, delimiter, row));
      more = text.starts_with(delimiter);
      if (!text.empty()) text.remove_prefix(1);
    }
    line += std::count(start, text.data(), '\n');
    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
    if (!row.cells.empty()) rows.push_back(std::move(row));
  }
  return rows;
}

std::string csv_text(std::string_view text) {
  std::string cell = (looks_like_formula(text) ? "'" : "") + std::string(text);
  if (cell.find_first_of(",;\t\"\r\n") == std::string::npos) return cell;
  return '"' + join(split(cell, '"'), R"("")") + '"';
}

}  // namespace imk::io
