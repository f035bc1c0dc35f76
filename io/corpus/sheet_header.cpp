#include "io/corpus/sheet_header.hpp"

#include <algorithm>
#include <set>

#include "io/corpus/label_lists.hpp"
#include "io/corpus/missing_labels.hpp"
#include "io/corpus/names.hpp"
#include "io/text/text.hpp"

namespace imk::io {
namespace {

using ColumnNames = std::vector<std::string>;
using Positions = std::vector<std::size_t>;

// The default names include those of Hugging Face's metadata files and of the sheets of STAMP, CLAM and TRIDENT.
const ColumnNames kNamesOfPaths{"path", "file_name", "file name", "filename", "slide_id", "wsi"};
const ColumnNames kNamesOfPatients{"case_id", "patient", "patient_id", "patient id", "patientid"};

std::string or_usual(const std::string& named, const char* usual) { return named.empty() ? usual : named; }

std::size_t first_of(const Header& header, const ColumnNames& names) {
  for (const std::string& name : names) {
    if (const std::size_t position = header.find(name); position != kAbsent) return position;
  }
  return kAbsent;
}

// If there are other sheets, a column that the user named need not be in this one.
bool has_other_sheets(SheetUse use) { return use == SheetUse::kOverridden || use == SheetUse::kOneOfSeveral; }

bool needs_labels(const SheetColumns& named, SheetUse use) {
  return use == SheetUse::kLabels || use == SheetUse::kOnlySheet ||
         (use == SheetUse::kPrediction && !named.label.empty());
}

void locate_labels(const SheetColumns& named, SheetUse use, Header& header) {
  std::size_t& label = header.columns[kLabel];
  label = header.find(named.label_name());
  if (label == kAbsent && use != SheetUse::kOverridden && !named.flags().empty()) {
    for (const std::string& name : named.flags()) header.flag_columns.push_back(header.find(name));
    label = header.flag_columns[0];
  }
  if (label != kAbsent) return;
  header.flag_columns.clear();
  if (use == SheetUse::kOneOfSeveral || header.is_of_picks()) label = header.find("label");
}

// A sheet of --labels without paths may be keyed by patients, or by any column that it shares with another sheet.
void locate_paths(const SheetColumns& named, SheetUse use, Header& header) {
  std::size_t& path = header.columns[kPath];
  path = header.find(named.path);
  const bool has_usual_name = named.path.empty() || named.path == "path";
  if (path == kAbsent && (has_usual_name || has_other_sheets(use) || header.is_of_picks()))
    path = first_of(header, kNamesOfPaths);
  const bool is_joined = use == SheetUse::kOnlySheet || use == SheetUse::kOneOfSeveral;
  if (path != kAbsent || !is_joined || !(has_usual_name || !named.of_other_sheets.empty())) return;
  ColumnNames keys = kNamesOfPatients;
  keys.push_back(named.bag);
  keys.insert(keys.end(), named.of_other_sheets.begin(), named.of_other_sheets.end());
  keys.push_back(named.group);
  std::erase_if(keys, [&](const std::string& name) { return header.find(name) == header.columns[kLabel]; });
  path = first_of(header, keys);
  header.is_of_patients = path != kAbsent;
}

void locate_columns(const SheetColumns& named, SheetUse use, Header& header) {
  locate_labels(named, use, header);
  locate_paths(named, use, header);
  header.columns[kGroup] = header.find(or_usual(named.group, "group"));
  if (named.group.empty() && !header.has(kGroup)) header.columns[kGroup] = first_of(header, kNamesOfPatients);
  header.columns[kFold] = header.find("fold");
  header.columns[kSplit] = named.split == "none" ? kAbsent : header.find(or_usual(named.split, "split"));
  header.columns[kStratum] = header.find(named.stratum);
  header.columns[kBag] = header.find(named.bag);
}

[[noreturn]] void refuse_header(const Path& file, const Header& header, const std::string& name, const char* option) {
  throw MissingColumn("{}, line {}: no column is named '{}' (found: {}); add a header row, or name the column with {}",
                      file.string(), header.names.line, name, some_of(header.names.cells, kListedColumns), option);
}

// Whether the column holds only sides of a split, with both training and held-out rows.
bool holds_sides(std::span<const CsvRow> rows, std::size_t position) {
  std::set<Split> sides;
  for (const CsvRow& row : rows) {
    const std::string cell = cell_at(row, position);
    if (cell.empty() || is_word_for_missing(cell)) continue;
    const Split side = split_named(cell);
    if (side == Split::kNone) return false;
    sides.insert(side);
  }
  return sides.contains(Split::kTrain) && sides.size() > 1;
}

Positions unused_columns(const Header& header, const std::function<bool(std::size_t)>& fits) {
  Positions positions;
  for (std::size_t position = 0; position < header.names.cells.size(); ++position) {
    if ((!header.uses(position) || position == header.columns[kFold]) && fits(position)) positions.push_back(position);
  }
  return positions;
}

std::string names_at(const Header& header, const Positions& positions) {
  ColumnNames names;
  for (const std::size_t position : positions) names.push_back(header.names.cells[position]);
  return some_of(names, kListedColumns);
}

void recognize_split(const Path& file, std::span<const CsvRow> rows, bool must_choose, const Notify& notify,
                     Header& header) {
  const Positions splits = unused_columns(header, [&](std::size_t position) { return holds_sides(rows, position); });
  if (splits.size() > 1 && must_choose) {
    throw InputError("{}: the columns {} each hold a split; name one with --split-column, or give --split-column none",
                     file.string(), names_at(header, splits));
  }
  if (splits.size() != 1) return;
  header.columns[kSplit] = splits[0];
  notify(fmt::format("{}: '{}' is taken for the split, by its values; --split-column none leaves it unused",
                     file.string(), header.name_of(kSplit)));
}

void recognize_flags(const Path& file, std::span<const CsvRow> rows, const Notify& notify, Header& header) {
  const Positions flags = unused_columns(header, [&](std::size_t position) {
    const auto has_flag = [&](const CsvRow& row) { return flag_in(cell_at(row, position)).has_value(); };
    return position != header.columns[kFold] && std::ranges::all_of(rows, has_flag);
  });
  const auto has_one_set = [&](const CsvRow& row) {
    return std::ranges::count_if(flags,
                                 [&](std::size_t position) { return flag_in(cell_at(row, position)) == true; }) == 1;
  };
  if (flags.size() < 2 || rows.empty() || !std::ranges::all_of(rows, has_one_set)) return;
  header.flag_columns = flags;
  header.columns[kLabel] = flags[0];
  notify(fmt::format("{}: every row has one 1 among {}, so those are the classes; --label-column names another column",
                     file.string(), names_at(header, flags)));
}

}  // namespace

std::string cell_at(const CsvRow& row, std::size_t position) {
  return position < row.cells.size() ? clean_label(row.cells[position]) : "";
}

bool Header::uses(std::size_t position) const {
  if (std::ranges::count(kPickColumns, names.cells[position]) > 0 && is_of_picks()) return true;
  return std::ranges::count(columns, position) + std::ranges::count(flag_columns, position) > 0;
}

std::size_t Header::find(const std::string& name, std::size_t from) const {
  const std::string wanted = lowercase(name);
  for (std::size_t position = from; position < names.cells.size() && !name.empty(); ++position) {
    if (lowercase(names.cells[position]) == wanted) return position;
  }
  return kAbsent;
}

Header find_header(const Path& file, std::string_view text, const SheetColumns& named, SheetUse use) {
  constexpr std::size_t kHeaderSearchBytes = 1 << 16;
  // Ranks the candidates for the header. If no row has a known name, the widest is the one to show in the error.
  const auto merit_of = [](const Header& header) {
    const bool names_nothing = !header.has(kPath) && !header.has(kLabel);
    return std::tuple(header.has(kPath), header.has(kLabel), names_nothing ? header.names.cells.size() : 0);
  };
  Header best;
  best.columns.fill(kAbsent);
  for (const char delimiter : {',', ';', '\t', '|'}) {
    auto rows = parse_csv(text.substr(0, kHeaderSearchBytes), delimiter);
    for (std::size_t row = 0; row < rows.size() && !(best.has(kPath) && best.has(kLabel)); ++row) {
      Header header{.delimiter = delimiter, .row = row, .names = std::move(rows[row])};
      locate_columns(named, use, header);
      if (merit_of(header) > merit_of(best)) best = std::move(header);
    }
  }
  if (best.names.cells.empty()) {
    throw MissingColumn("{} is empty; it needs a header such as 'path,label' and a row for each image", file.string());
  }
  if (!best.has(kPath)) refuse_header(file, best, or_usual(named.path, "path"), "--path-column");
  for (std::size_t flag = 0; flag < best.flag_columns.size(); ++flag) {
    if (best.flag_columns[flag] == kAbsent) refuse_header(file, best, named.flags()[flag], "--label-column");
  }
  return best;
}

void recognize_columns(const Path& file, std::span<const CsvRow> rows, const SheetColumns& named, SheetUse use,
                       const Notify& notify, Header& header) {
  if (!header.has(kSplit) && named.split.empty()) {
    recognize_split(file, rows, /*must_choose=*/named.for_training, notify, header);
  }
  if (header.has(kFold) && holds_sides(rows, header.columns[kFold])) header.columns[kFold] = kAbsent;
  if (header.has(kLabel) || !needs_labels(named, use)) return;
  if (named.label.empty()) recognize_flags(file, rows, notify, header);
  if (header.has(kLabel) || (named.with_unlabelled && named.label.empty())) return;
  refuse_header(file, header, named.label_name(), "--label-column");
}

}  // namespace imk::io
