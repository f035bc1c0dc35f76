#pragma once

#include <optional>

#include "io/corpus/entry.hpp"

namespace imk::io {

// Header names; empty stands for the usual one.
struct SheetColumns {
  std::string path, label, group, split;
  std::string stratum, bag;     // have no usual name
  bool several_labels = false;  // a label cell is a list, and repeated rows add up
  bool for_training = true;
  std::vector<std::string> of_other_sheets;  // by which a sheet without paths may be joined to those

  // The columns of 0 and 1 that `label` names, if it is a list.
  [[nodiscard]] std::vector<std::string> flags() const;
};

// What a sheet is read for.
enum class SheetUse {
  kLabels,        // a manifest gives the labels, and must have them
  kSole,          // so does the one sheet of --labels, which may be of patients
  kOneOfSeveral,  // as that, but the labels and the named columns may be another sheet's
  kMetadata,      // it gives them if it has them
  kBeneath,       // another sheet will replace its labels, and the named columns may be that one's
  kPrediction,    // labels only serve to print an accuracy
};

struct Sheet {
  Entries rows;  // with `path`, `label`, `group`, `stratum`, `bag`, `line`, `fold` and `split` filled in
  bool has_labels = false;
  std::string column_of_patients;  // that stands in for the paths, if one does
  bool has_own_groups = true;      // other than those patients
};

// A manifest. It is CSV, or JSON lines if its name ends in .jsonl.
Sheet read_sheet(const Path& file, const SheetColumns& columns, SheetUse use, const Notify& notify);
// All names in its header, or none if it has no column of paths.
std::vector<std::string> columns_beside_paths(const Path& file, const SheetColumns& columns);
// A manifest from the bytes of a metadata.csv or metadata.jsonl. Nothing, and a warning, if it names no images.
std::optional<Sheet> read_metadata(const Path& file, const std::string& bytes, const SheetColumns& columns,
                                   SheetUse use, const Notify& notify);

// As long as the longest path.
constexpr std::size_t kLongestCell = 4096;

// A cell's text as a label or a group.
std::string clean_label(std::string text);
// These throw std::invalid_argument, with what is wrong.
Split parse_split(const std::string& text);
std::int32_t parse_fold(std::string text);

// A path from a sheet, with Windows' backslashes turned round.
std::string with_slashes(std::string path);

}  // namespace imk::io
