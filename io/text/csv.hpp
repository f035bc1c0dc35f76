#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "io/system/files.hpp"

namespace imk::io {

struct CsvRow {
  std::size_t line = 0;  // where the row starts, from 1
  std::vector<std::string> cells;
  std::vector<bool> quoted;  // for each cell
  bool unclosed_quote = false;
};

// Bytes that should be a sheet, as they arrive. They are refused as soon as they show a binary format or an endless
// line, or outgrow the job's memory.
class SheetBytes {
 public:
  // `size` is that of the whole, where it is known.
  SheetBytes(Path name, std::uint64_t size) : name_(std::move(name)), size_(size) {}
  void add(std::string_view piece);

  std::string bytes;

 private:
  Path name_;
  std::uint64_t size_;
  std::size_t line_start_ = 0;
};
std::string read_sheet_bytes(const Path& path);
// The text of a UTF-8 file, without its byte-order mark, and with every line ending as "\n".
std::string read_sheet_text(const Path& path);
// The same from its bytes.
std::string sheet_text(const Path& path, std::string_view raw);

// The rows that hold anything. Cells are trimmed, and lose the apostrophe that `csv_text` adds.
std::vector<CsvRow> parse_csv(std::string_view text, char delimiter);

// A cell for users' text: quoted if need be, and behind an apostrophe if a spreadsheet would run it as a formula.
std::string csv_text(std::string_view text);

}  // namespace imk::io
