#pragma once

#include <optional>

#include "io/corpus/entry.hpp"

// Reads sheets: tables with a row for each input, in CSV or JSON lines. A manifest is a sheet given as the corpus.
namespace imk::io {

// The column names that the user gave. An empty name stands for the default.
struct SheetColumns {
  std::string path, label, group, split;
  std::string stratum, bag;     // these have no default
  bool several_labels = false;  // a label cell is a list, and repeated rows add up
  bool for_training = true;
  bool with_unlabelled = false;  // inputs without a label are used too, so no sheet needs a column of labels
  std::vector<std::string> of_other_sheets;  // the other sheets' columns, by which a sheet without paths may be joined

  [[nodiscard]] std::string label_name() const { return label.empty() ? "label" : label; }
  // The names of the 0/1 columns, if `label` is a comma-separated list of them.
  [[nodiscard]] std::vector<std::string> flags() const;
};

// What a sheet is read for.
enum class SheetUse {
  kLabels,        // a manifest, which must have labels
  kOnlySheet,     // the only sheet of --labels, which must have labels and may list patients instead of files
  kOneOfSeveral,  // one of several such sheets; the labels and the named columns may be in another
  kMetadata,      // a metadata file, whose labels are optional
  kOverridden,    // a sheet of --labels will replace the labels, and may be the one with the named columns
  kPrediction,    // labels only serve to print an accuracy
};

struct Sheet {
  Entries rows;  // with `path`, `label`, `group`, `stratum`, `bag`, `line`, `fold` and `split` filled in
  bool has_labels = false;
  std::string column_of_patients;  // the column that stands in for the paths, if one does
  bool has_own_groups = true;      // false if the only groups are those patients
  bool is_of_picks = false;        // 'imk pick' or its page wrote the sheet
};

// The columns that 'imk pick' writes after the path and the label, and those that its page adds.
inline const std::vector<std::string> kPickColumns{"proposed", "probability", "unsure", "hash"};

// What the labelling page recorded beside an image's label.
struct PageAnswer {
  std::uint64_t content = 0;  // the hash of the image that the page showed
  bool has_label = false, is_unsure = false;
};
// One answer for each row of a sheet that the page saved, and none for any other sheet.
std::vector<PageAnswer> read_page_answers(const Path& file);

// The file is CSV, or JSON lines if its name ends in .jsonl.
Sheet read_sheet(const Path& file, const SheetColumns& columns, SheetUse use, const Notify& notify);
// All names in the file's header, or none if it has no column of paths.
std::vector<std::string> columns_beside_paths(const Path& file, const SheetColumns& columns);
// Parses the bytes of a metadata.csv or metadata.jsonl. Warns and returns nothing if it has no column of paths.
std::optional<Sheet> read_metadata(const Path& file, const std::string& bytes, const SheetColumns& columns,
                                   SheetUse use, const Notify& notify);

// In bytes: the length of the longest path.
constexpr std::size_t kLongestCell = 4096;

// A cell's text as a label or a group.
std::string clean_label(std::string text);
// These throw std::invalid_argument, with what is wrong.
Split parse_split(const std::string& text);
std::int32_t parse_fold(std::string text);

// A path from a sheet, with Windows' backslashes replaced by slashes.
std::string with_slashes(std::string path);
// The form in which a row's path and an input's path are compared. It is the same for a path and for a cell that holds
// the path as `printable` shows it.
std::string comparable_path(const std::string& path);

}  // namespace imk::io
