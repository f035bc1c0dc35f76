#include "io/corpus/sheet.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "io/corpus/confounders.hpp"
#include "io/corpus/json_fields.hpp"
#include "io/corpus/label_column.hpp"
#include "io/corpus/label_lists.hpp"
#include "io/corpus/merged_cells.hpp"
#include "io/corpus/missing_labels.hpp"
#include "io/corpus/names.hpp"
#include "io/corpus/sheet_header.hpp"
#include "io/error.hpp"
#include "io/hash.hpp"
#include "io/text/csv.hpp"
#include "io/text/text.hpp"

namespace imk::io {
namespace {

class SheetReader {
 public:
  SheetReader(const Path& file, Header header, bool several_labels)
      : file_(file), header_(std::move(header)), several_labels_(several_labels) {
    for (const std::size_t position : header_.flag_columns)
      flag_names_.push_back(clean_label(header_.names.cells[position]));
  }

  void check_header(const Notify& notify) const {
    const CsvRow& row = header_.names;
    std::vector<std::string> unused;
    for (std::size_t i = 0; i < row.cells.size(); ++i) {
      const bool used = header_.uses(i);
      if (used && header_.find(row.cells[i], i + 1) != kAbsent) {
        fail(row.line, fmt::format("two columns are named '{}'; rename one", row.cells[i]));
      }
      if (!used && !row.cells[i].empty()) unused.push_back(row.cells[i]);
    }
    if (!unused.empty()) {
      notify(fmt::format("{}: unused columns: {}{}", file_.string(), some_of(unused, kListedColumns),
                         header_.has(kGroup) ? "" : " (--group-column keeps related images in one fold)"));
    }
    if (header_.has(kFold) && header_.has(kSplit)) {
      notify(fmt::format("{}: '{}' is used and '{}' is not", file_.string(), header_.name_of(kSplit),
                         header_.name_of(kFold)));
    }
  }

  // Warns of unused columns that nearly predict the label, judged on a sample of the rows. A column whose name suggests
  // a label is skipped, since it is probably the label in another form.
  void warn_of_confounders(std::span<const CsvRow> rows, const Notify& notify) const {
    const CsvRow& names = header_.names;
    constexpr std::size_t kSampledRows = 10'000, kMostColumns = 50;
    constexpr std::array kWordsForLabel{"label", "class", "target", "categor"};
    for (std::size_t i = 0; i < std::min(names.cells.size(), kMostColumns); ++i) {
      const auto is_in_name = [&](const char* word) { return lowercase(names.cells[i]).find(word) != kAbsent; };
      if (header_.uses(i) || std::ranges::any_of(kWordsForLabel, is_in_name)) continue;
      std::vector<ConfounderRow> clues;
      for (std::size_t r = 0; r < rows.size(); r += 1 + rows.size() / kSampledRows) {
        const std::string label = cell(rows[r], kLabel), group = cell(rows[r], kGroup);
        if (label.empty() || i >= rows[r].cells.size()) continue;
        clues.push_back({.value = Key().with(rows[r].cells[i]).value(),
                         .label = Key().with(label).value(),
                         .unit = group.empty() ? r : Key().with(group).value()});
      }
      const std::string statement = confounder_warning(mpi::self(), names.cells[i], std::move(clues));
      if (!statement.empty()) notify(fmt::format("{}: {}", file_.string(), statement));
    }
  }

  [[nodiscard]] SheetRow texts_of(const CsvRow& row) const {
    if (row.unclosed_quote) fail(row.line, "a quote is never closed; close it");
    if (row.cells.size() > header_.names.cells.size()) {
      fail(row.line, fmt::format("{} cells, but the header has {}; put quotes around cells that hold '{}'",
                                 row.cells.size(), header_.names.cells.size(), header_.delimiter));
    }
    SheetRow texts{.line = row.line,
                   .path = cell(row, kPath),
                   .label = flag_names_.empty() ? cell(row, kLabel) : flagged_labels(row),
                   .group = cell(row, kGroup),
                   .stratum = cell(row, kStratum),
                   .bag = cell(row, kBag),
                   .side = cell(row, header_.has(kSplit) ? kSplit : kFold)};
    if (texts.path.empty()) fail(row.line, "the path is blank; fill it in or delete the row");
    const std::size_t label_at = header_.columns[kLabel];
    texts.label_is_quoted = label_at < row.quoted.size() && row.quoted[label_at];
    return texts;
  }

  // The split or fold of a row without a label need not be valid.
  [[nodiscard]] Entry entry_of(SheetRow row) const {
    Entry entry{.path = std::move(row.path),
                .label = std::move(row.label),
                .group = std::move(row.group),
                .stratum = std::move(row.stratum),
                .bag = std::move(row.bag),
                .line = static_cast<std::uint32_t>(row.line)};
    try {
      if (header_.has(kSplit)) entry.split = parse_split(row.side);
      if (header_.has(kFold) && !header_.has(kSplit)) entry.fold = parse_fold(row.side);
    } catch (const std::invalid_argument& problem) {
      if (!entry.label.empty()) fail(row.line, problem.what());
    }
    return entry;
  }

  // Merges `more`, a later row of the same image, into `to`.
  void add_labels(std::size_t line, Entry more, Entry& to) const {
    if (to.label.empty()) std::swap(to, more);
    if (more.label.empty()) return;
    if (std::tie(to.group, to.bag, to.fold, to.split) != std::tie(more.group, more.bag, more.fold, more.split)) {
      fail(line, fmt::format("an earlier row gives '{}' another group, bag, fold or split; make them agree", to.path));
    }
    to.label = joined_lists(to.label, more.label);
  }

 private:
  [[nodiscard]] std::string cell(const CsvRow& row, Column column) const {
    const std::size_t at = header_.columns.at(column);
    if (at >= row.cells.size()) return "";
    const std::string& text = row.cells[at];
    // NumPy breaks a long list into lines, and it may have a flag for each of thousands of labels.
    if (column == kLabel && is_printed_list(text)) return clean_label(text);
    if (text.find('\n') != std::string::npos) fail(row.line, "a cell runs over several lines; close its quote");
    if (text.size() > kLongestCell) {
      fail(row.line, fmt::format("a cell has {} bytes, past the limit of {}; shorten it", text.size(), kLongestCell));
    }
    return column == kPath ? text : clean_label(text);
  }

  [[nodiscard]] std::string flagged_labels(const CsvRow& row) const try {
    std::vector<std::string> cells;
    for (const std::size_t at : header_.flag_columns) cells.push_back(at < row.cells.size() ? row.cells[at] : "");
    return labels_from_flags(flag_names_, cells, several_labels_);
  } catch (const std::invalid_argument& problem) {
    fail(row.line, problem.what());
  }

  [[noreturn]] void fail(std::size_t line, const std::string& problem) const {
    throw InputError("{}, line {}: {}", file_.string(), line, problem);
  }

  const Path& file_;
  Header header_;
  bool several_labels_;
  std::vector<std::string> flag_names_;
};

std::string image_of(const std::string& written) { return composed(with_slashes(written)); }

// R quotes NA if it is text, and the labelling page quotes every label.
LabelColumn labels_of(std::vector<SheetRow>& rows, const Path& file, const SheetColumns& columns, SheetUse use,
                      bool is_of_picks) {
  LabelColumn column{.source = file, .several = columns.several_labels, .for_training = use != SheetUse::kPrediction};
  std::unordered_set<std::string> images;
  for (SheetRow& row : rows) {
    column.marks_text = column.marks_text || row.label_is_quoted;
    if (column.several && !images.insert(image_of(row.path)).second) column.repeats_rows = true;
    const bool looks_missing = is_of_picks ? is_word_for_missing(row.label) : row.label == "NA";
    if (!looks_missing || !row.label_is_quoted) column.cells.push_back(&row.label);
  }
  return column;
}

bool is_json(const Path& file) { return lowercase(file.extension().string()) == ".jsonl"; }

std::string as_csv(const Path& file, const std::string& bytes) {
  return is_json(file) ? json_lines_as_csv(file, sheet_text(file, bytes)) : sheet_text(file, bytes);
}

Sheet parse_sheet(const Path& file, const std::string& bytes, const SheetColumns& columns, SheetUse use,
                  const Notify& notify) {
  const std::string text = as_csv(file, bytes);
  const bool json = is_json(file);
  Header header = find_header(file, text, columns, use);
  std::vector<CsvRow> body = parse_csv(text, header.delimiter);
  body.erase(body.begin(), body.begin() + static_cast<std::ptrdiff_t>(header.row));
  std::erase_if(body, [&](const CsvRow& row) { return row.cells == header.names.cells; });  // joined sheets repeat it
  for (CsvRow& row : body) row.line -= json ? 1 : 0;  // the file itself has no header
  recognize_columns(file, body, columns, use, notify, header);
  const SheetReader reader(file, header, columns.several_labels);
  reader.check_header(notify);
  if (use != SheetUse::kOverridden && use != SheetUse::kPrediction) reader.warn_of_confounders(body, notify);

  std::vector<SheetRow> rows;
  for (CsvRow& row : body) {
    rows.push_back(reader.texts_of(row));
    row = {};
  }
  if (!json && !header.is_of_picks())
    fill_merged_cells(rows, file, /*keeps_blank_labels=*/use == SheetUse::kOneOfSeveral, notify);
  if (use == SheetUse::kOverridden) {
    for (SheetRow& row : rows) row.label.clear();
  } else if (header.flag_columns.empty()) {
    read_label_column(labels_of(rows, file, columns, use, header.is_of_picks()), notify);
  }

  Sheet sheet{.has_labels = header.has(kLabel) && use != SheetUse::kOverridden,
              .column_of_patients = header.is_of_patients ? header.name_of(kPath) : "",
              .has_own_groups =
                  !header.is_of_patients || (header.has(kGroup) && header.columns[kGroup] != header.columns[kPath]),
              .is_of_picks = header.is_of_picks()};
  std::unordered_map<std::string, std::size_t> positions;  // each image's position in `sheet.rows`
  for (SheetRow& row : rows) {
    const std::size_t line = row.line;
    Entry entry = reader.entry_of(std::move(row));
    std::size_t position = sheet.rows.size();
    if (columns.several_labels) position = positions.try_emplace(image_of(entry.path), position).first->second;
    if (position < sheet.rows.size()) {
      reader.add_labels(line, std::move(entry), sheet.rows[position]);
    } else {
      sheet.rows.push_back(std::move(entry));
    }
  }
  return sheet;
}

}  // namespace

std::vector<std::string> SheetColumns::flags() const {
  std::vector<std::string> names;
  if (label.find(',') == std::string::npos) return names;
  for (const std::string& name : io::split(label, ',')) names.push_back(clean_label(name));
  std::erase(names, "");
  return names;
}

std::string clean_label(std::string text) {
  // Pasted text brings no-break spaces, which would make a second class that looks like the first.
  for (std::size_t space = 0; (space = text.find("\u00a0")) != std::string::npos;) text.replace(space, 2, " ");
  std::replace(text.begin(), text.end(), '\n', ' ');
  return composed(trimmed(text));
}

Split parse_split(const std::string& text) {
  const Split side = split_named(text);
  if (side == Split::kNone) throw std::invalid_argument(fmt::format("split '{}' must be train or test", text));
  return side;
}

std::int32_t parse_fold(std::string text) {
  const std::string as_written = text;
  std::replace(text.begin(), text.end(), ',', '.');
  const double fold = parse_number(text).value_or(-1);
  if (fold >= 0 && fold <= 1e9 && fold == std::floor(fold)) return static_cast<std::int32_t>(fold);
  throw std::invalid_argument(fmt::format("fold '{}' must be a whole number from 0", as_written));
}

std::string with_slashes(std::string path) {
  std::replace(path.begin(), path.end(), '\\', '/');
  return path;
}

std::string comparable_path(const std::string& path) { return with_slashes(printable(composed(trimmed(path)))); }

std::vector<PageAnswer> read_page_answers(const Path& file) try {
  constexpr int kHexadecimal = 16;
  const std::string text = as_csv(file, read_sheet_bytes(file));
  const Header header = find_header(file, text, {}, SheetUse::kMetadata);
  if (!header.is_of_picks()) return {};
  const std::size_t hashes = header.find("hash"), doubts = header.find("unsure");
  std::vector<PageAnswer> answers;
  for (const CsvRow& row : parse_csv(text, header.delimiter)) {
    // A hash starts with a letter, so that a spreadsheet does not take it for a number.
    const std::string hash = cell_at(row, hashes);
    if (!hash.starts_with('x')) continue;
    answers.push_back({.content = std::strtoull(&hash[1], nullptr, kHexadecimal),
                       .has_label = !cell_at(row, header.columns[kLabel]).empty(),
                       .is_unsure = !cell_at(row, doubts).empty()});
  }
  return answers;
} catch (const MissingColumn&) {
  return {};
}

Sheet read_sheet(const Path& file, const SheetColumns& columns, SheetUse use, const Notify& notify) {
  return parse_sheet(file, read_sheet_bytes(file), columns, use, notify);
}

std::vector<std::string> columns_beside_paths(const Path& file, const SheetColumns& columns) try {
  return find_header(file, as_csv(file, read_sheet_bytes(file)), columns, SheetUse::kOverridden).names.cells;
} catch (const MissingColumn&) {
  return {};
}

std::optional<Sheet> read_metadata(const Path& file, const std::string& bytes, const SheetColumns& columns,
                                   SheetUse use, const Notify& notify) try {
  Sheet sheet = parse_sheet(file, bytes, columns, use, notify);
  if (!sheet.has_labels && use != SheetUse::kOverridden) {
    notify(fmt::format("not used for labels: {} has no column '{}'; name one with --label-column", file.string(),
                       columns.label_name()));
  }
  return sheet;
} catch (const MissingColumn& missing) {
  notify(fmt::format("not used for labels: {}", missing.what()));
  return std::nullopt;
}

}  // namespace imk::io
