#pragma once

#include <optional>

#include "io/corpus/entry.hpp"

namespace imk::io {

// Header names; empty stands for the usual one.
struct SheetColumns {
  std::string path, label, group;
  bool several_labels = false;  // a label cell is a list, and repeated rows add up

  // The columns of 0 and 1 that `label` names, if there are several labels and it is a list.
  [[nodiscard]] std::vector<std::string> flags() const;
};

// The rows of a manifest, with `path`, `label`, `group`, `fold` and `split` filled in. It is CSV, or JSON lines if its
// name ends in .jsonl.
Entries read_sheet(const Path& file, const SheetColumns& columns, bool needs_labels, const Notify& notify);
// The same from the bytes of a metadata.csv or metadata.jsonl. Nothing, and a warning, if it holds no labels.
std::optional<Entries> read_metadata(const Path& file, const std::string& bytes, const SheetColumns& columns,
                                     const Notify& notify);

// A cell's text as a label or a group.
std::string clean_label(std::string text);
// These throw std::invalid_argument, with what is wrong.
Split parse_split(const std::string& text);
std::int32_t parse_fold(std::string text);

// A path from a sheet, with Windows' backslashes turned round.
std::string with_slashes(std::string path);

}  // namespace imk::io
