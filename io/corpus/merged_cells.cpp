#include "io/corpus/merged_cells.hpp"

#include <algorithm>
#include <unordered_map>

#include "io/error.hpp"

namespace imk::io {
namespace {

using Rows = std::vector<SheetRow>;
using RowField = std::string SheetRow::*;

struct Pattern {
  // The column starts with a value, has blanks, and never repeats a value in consecutive rows.
  bool could_be_merged = false;
  std::size_t values = 0, single_values = 0;  // filled cells, and those whose value occurs only once
  std::size_t above_a_blank = 0;
};

Pattern pattern_of(const Rows& rows, RowField column) {
  Pattern pattern;
  if (rows.empty() || (rows[0].*column).empty()) return pattern;
  std::unordered_map<std::string_view, std::size_t> uses;
  for (std::size_t r = 0; r < rows.size(); ++r) {
    const std::string& cell = rows[r].*column;
    if (cell.empty()) continue;
    if (r > 0 && rows[r - 1].*column == cell) return {};
    ++pattern.values;
    ++uses[cell];
    if (r + 1 < rows.size() && (rows[r + 1].*column).empty()) ++pattern.above_a_blank;
  }
  for (const auto& [value, count] : uses) pattern.single_values += count == 1 ? 1 : 0;
  pattern.could_be_merged = pattern.above_a_blank > 0;
  return pattern;
}

// Whether there is a label in just the rows where `column` takes a new value.
bool labels_start_with(const Rows& rows, RowField column) {
  for (std::size_t r = 0; r < rows.size(); ++r) {
    const std::string& cell = rows[r].*column;
    const bool starts = !cell.empty() && (r == 0 || rows[r - 1].*column != cell);
    if (starts == rows[r].label.empty()) return false;
  }
  return true;
}

class Filler {
 public:
  Filler(Rows& rows, const Path& file, const Notify& notify) : rows_(rows), file_(file), notify_(notify) {}

  // Unfilled, merged labels leave one labelled image in each class, on each side of a split, or in each group.
  void fill_labels() {
    const Pattern labels = pattern_of(rows_, &SheetRow::label);
    if (labels_start_with(rows_, &SheetRow::bag)) return;  // one label is enough for a whole bag
    if (!labels.could_be_merged || 2 * labels.above_a_blank <= labels.values) return;
    const bool by_group = labels_start_with(rows_, &SheetRow::group);
    const bool with_groups = by_group && pattern_of(rows_, &SheetRow::group).could_be_merged;
    if (with_groups || has_lone_images()) return fill(&SheetRow::label, "label");
    if (by_group) refuse(&SheetRow::label, "label", "or write NA for an image that has none");
  }

  // Unfilled, merged groups have one image each.
  void fill_groups() {
    constexpr double kLeastSingleFraction = 0.5;
    const Pattern groups = pattern_of(rows_, &SheetRow::group);
    if (!groups.could_be_merged || !lacks_some(&SheetRow::group)) return;
    if (static_cast<double>(groups.single_values) < kLeastSingleFraction * static_cast<double>(groups.values)) return;
    const auto changes_label = [](const SheetRow& above, const SheetRow& row) {
      return row.group.empty() && !row.label.empty() && !above.label.empty() && row.label != above.label;
    };
    const bool most_are_merged = 2 * groups.above_a_blank > groups.values && groups.values > 1;
    if (!most_are_merged && std::ranges::adjacent_find(rows_, changes_label) != rows_.end()) {
      refuse(&SheetRow::group, "group", "or write N/A for an image that is in none");
    }
    fill(&SheetRow::group, "group");
  }

  // Every labelled image needs a split or fold, so a blank there cannot be meant.
  void fill_sides() {
    if (pattern_of(rows_, &SheetRow::side).could_be_merged && lacks_some(&SheetRow::side))
      fill(&SheetRow::side, "split or fold");
  }

  // Unfilled, merged strata or bags have one image each.
  void fill_lone_values(RowField column, const char* name) {
    const Pattern pattern = pattern_of(rows_, column);
    if (pattern.could_be_merged && 2 * pattern.above_a_blank > pattern.values &&
        2 * pattern.single_values > pattern.values) {
      fill(column, name);
    }
  }

  // A blank could also stand for an input that is in no bag.
  void fill_bags() {
    fill_lone_values(&SheetRow::bag, "bag");
    if (pattern_of(rows_, &SheetRow::bag).could_be_merged) {
      refuse(&SheetRow::bag, "bag", "or write NA for an input that is in none");
    }
  }

 private:
  [[nodiscard]] bool has_lone_images() const {
    std::unordered_map<std::string, std::size_t> sizes;
    std::string_view side;
    for (const SheetRow& row : rows_) {
      if (!row.side.empty()) side = row.side;
      if (!row.label.empty() && ++sizes[row.label + "\n" + std::string(side)] > 1) return false;
    }
    return true;
  }

  // Whether `column` is blank in a labelled row, or in any row if the sheet has no labels.
  [[nodiscard]] bool lacks_some(RowField column) const {
    const bool labelled = !std::ranges::all_of(rows_, &std::string::empty, &SheetRow::label);
    return std::ranges::any_of(
        rows_, [&](const SheetRow& row) { return (row.*column).empty() && row.label.empty() != labelled; });
  }

  void fill(RowField column, const char* name) {
    for (std::size_t r = 1; r < rows_.size(); ++r) {
      if ((rows_[r].*column).empty()) rows_[r].*column = rows_[r - 1].*column;
    }
    notify_(
        fmt::format("{}: blank cells take the {} above them, since they look like merged cells", file_.string(), name));
  }

  [[noreturn]] void refuse(RowField column, const char* name, const char* other_way) const {
    const SheetRow& blank = *std::ranges::find_if(rows_, &std::string::empty, column);
    throw InputError("{}, line {}: the {} is blank, as it is below merged cells; fill it in for every row, {}",
                     file_.string(), blank.line, name, other_way);
  }

  Rows& rows_;
  const Path& file_;
  const Notify& notify_;
};

}  // namespace

void fill_merged_cells(Rows& rows, const Path& file, bool keeps_blank_labels, const Notify& notify) {
  Filler filler(rows, file, notify);
  filler.fill_bags();
  if (!keeps_blank_labels) filler.fill_labels();
  filler.fill_groups();
  filler.fill_sides();
  filler.fill_lone_values(&SheetRow::stratum, "value for --report-by");
}

}  // namespace imk::io
