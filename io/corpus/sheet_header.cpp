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
using Places = std::vector<std::size_t>;

// As in Hugging Face's metadata files; and in the sheets of STAMP, CLAM and TRIDENT.
const ColumnNames kNamesOfPaths{"path", "file_name", "file name", "filename", "slide_id", "wsi"};
const ColumnNames kNamesOfPatients{"case_id", "patient", "patient_id", "patient id", "patientid"};

std::string or_usual(const std::string& named, const char* usual) { return named.empty() ? usual : named; }

std::size_t first_of(const Header& header, const ColumnNames& names) {
  for (const std::string& name : names) {
    if (const std::size_t place = header.find(name); place != kAbsent) return place;
  }
  return kAbsent;
}

// Beside other sheets, a named column may be only theirs.
bool has_other_sheets(SheetUse use) { return use == SheetUse::kBeneath || use == SheetUse::kOneOfSeveral; }

bool needs_labels(const SheetColumns& named, SheetUse use) {
  return use == SheetUse::kLabels || use == SheetUse::kSole || (use == SheetUse::kPrediction && !named.label.empty());
}

void place_labels(const SheetColumns& named, SheetUse use, Header& header) {
  std::size_t& label = header.columns[kLabel];
  label = header.find(or_usual(named.label, "label"));
  if (label == kAbsent && use != SheetUse::kBeneath && !named.flags().empty()) {
    for (const std::string& name : named.flags()) header.flag_columns.push_back(header.find(name));
    label = header.flag_columns[0];
  }
  if (label != kAbsent) return;
  header.flag_columns.clear();
  if (use == SheetUse::kOneOfSeveral) label = header.find("label");
}

// A sheet of --labels may name patients, or whatever else it shares with another sheet, in the place of files.
void place_paths(const SheetColumns& named, SheetUse use, Header& header) {
  std::size_t& path = header.columns[kPath];
  path = header.find(named.path);
  const bool has_usual_name = named.path.empty() || named.path == "path";
  if (path == kAbsent && (has_usual_name || has_other_sheets(use))) path = first_of(header, kNamesOfPaths);
  const bool is_joined = use == SheetUse::kSole || use == SheetUse::kOneOfSeveral;
  if (path != kAbsent || !is_joined || !(has_usual_name || !named.of_other_sheets.empty())) return;
  ColumnNames keys = kNamesOfPatients;
  keys.push_back(named.bag);
  keys.insert(keys.end(), named.of_other_sheets.begin(), named.of_other_sheets.end());
  keys.push_back(named.group);
  std::erase_if(keys, [&](const std::string& name) { return header.find(name) == header.columns[kLabel]; });
  path = first_of(header, keys);
  header.is_of_patients = path != kAbsent;
}

void place_columns(const SheetColumns& named, SheetUse use, Header& header) {
  place_labels(named, use, header);
  place_paths(named, use, header);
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

std::string cell_at(const CsvRow& row, std::size_t place) {
  return place < row.cells.size() ? clean_label(row.cells[place]) : "";
}

// Whether it has training rows and others, and no word that is no side.
bool holds_sides(std::span<const CsvRow> rows, std::size_t place) {
  std::set<Split> sides;
  for (const CsvRow& row : rows) {
    const std::string cell = cell_at(row, place);
    if (cell.empty() || is_word_for_missing(cell)) continue;
    if (*sides.insert(split_named(cell)).first == Split::kNone) return false;
  }
  return sides.contains(Split::kTrain) && sides.size() > 1;
}

Places unclaimed_columns(const Header& header, const std::function<bool(std::size_t)>& fits) {
  Places places;
  for (std::size_t place = 0; place < header.names.cells.size(); ++place) {
    if ((!header.uses(place) || place == header.columns[kFold]) && fits(place)) places.push_back(place);
  }
  return places;
}

std::string names_at(const Header& header, const Places& places) {
  ColumnNames names;
  for (const std::size_t place : places) names.push_back(header.names.cells[place]);
  return some_of(names, kListedColumns);
}

void recognize_split(const Path& file, std::span<const CsvRow> rows, bool must_choose, const Notify& notify,
                     Header& header) {
  const Places splits = unclaimed_columns(header, [&](std::size_t place) { return holds_sides(rows, place); });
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
  const Places flags = unclaimed_columns(header, [&](std::size_t place) {
    const auto has_flag = [&](const CsvRow& row) { return flag_in(cell_at(row, place)).has_value(); };
    return place != header.columns[kFold] && std::ranges::all_of(rows, has_flag);
  });
  const auto has_one_set = [&](const CsvRow& row) {
    return std::ranges::count_if(flags, [&](std::size_t place) { return flag_in(cell_at(row, place)) == true; }) == 1;
  };
  if (flags.size() < 2 || rows.empty() || !std::ranges::all_of(rows, has_one_set)) return;
  header.flag_columns = flags;
  header.columns[kLabel] = flags[0];
  notify(fmt::format("{}: every row has one 1 among {}, so those are the classes; --label-column names another column",
                     file.string(), names_at(header, flags)));
}

}  // namespace

bool Header::uses(std::size_t place) const {
  return std::ranges::count(columns, place) + std::ranges::count(flag_columns, place) > 0;
}

std::size_t Header::find(const std::string& name, std::size_t from) const {
  const std::string wanted = lowercase(name);
  for (std::size_t place = from; place < names.cells.size() && !name.empty(); ++place) {
    if (lowercase(names.cells[place]) == wanted) return place;
  }
  return kAbsent;
}

Header find_header(const Path& file, std::string_view text, const SheetColumns& named, SheetUse use) {
  constexpr std::size_t kHeaderSearchBytes = 1 << 16;
  // Of a row that is no header, the width says which one was meant for it.
  const auto promise_of = [](const Header& header) {
    const bool names_nothing = !header.has(kPath) && !header.has(kLabel);
    return std::tuple(header.has(kPath), header.has(kLabel), names_nothing ? header.names.cells.size() : 0);
  };
  Header best;
  best.columns.fill(kAbsent);
  for (const char delimiter : {',', ';', '\t', '|'}) {
    auto rows = parse_csv(text.substr(0, kHeaderSearchBytes), delimiter);
    for (std::size_t row = 0; row < rows.size() && !(best.has(kPath) && best.has(kLabel)); ++row) {
      Header header{.delimiter = delimiter, .row = row, .names = std::move(rows[row])};
      place_columns(named, use, header);
      if (promise_of(header) > promise_of(best)) best = std::move(header);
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
  if (!header.has(kLabel)) refuse_header(file, header, or_usual(named.label, "label"), "--label-column");
}

}  // namespace imk::io
