#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "io/system/files.hpp"

// Reads and writes CSV. A "sheet" is a table that the user supplies, such as a manifest or a file of labels.
namespace imk::io {

struct CsvRow {
  std::size_t line = 0;  // the line on which the row starts, from 1
  std::vector<std::string> cells;
  std::vector<bool> quoted;  // for each cell
  bool unclosed_quote = false;
};

// Collects a sheet's bytes piece by piece. `add` throws as soon as the bytes show a binary format or an overlong line,
// or outgrow the job's memory.
class SheetBytes {
 public:
  // `size` is the size of the whole sheet, or 0 if unknown.
  SheetBytes(Path name, std::uint64_t size) : name_(std::move(name)), size_(size) {}
  void add(std::string_view piece);

  std::string bytes;

 private:
  Path name_;
  std::uint64_t size_;
  std::size_t line_start_ = 0;
};
std::string read_sheet_bytes(const Path& path);
// Checks that `raw` is UTF-8, drops its byte-order mark, and turns every line ending into "\n". `path` is for messages.
std::string sheet_text(const Path& path, std::string_view raw);

// Returns the rows that are not empty. Cells are trimmed, and lose the apostrophe that `csv_text` adds.
std::vector<CsvRow> parse_csv(std::string_view text, char delimiter);

// Formats a user's text as a cell: quoted if necessary, and after an apostrophe if a spreadsheet would run it as a
// formula.
std::string csv_text(std::string_view text);

}  // namespace imk::io
