#pragma once

#include <span>

#include "io/corpus/sheet.hpp"

namespace imk::io {

// Gives `entries` the labels, groups, folds and splits of a sheet's rows, matched by name. Those without a row get
// `no_label`. `folder` is how the entries' paths begin where the sheet lies, or empty.
void join_labels(std::span<Entry> entries, const Entries& rows, const Path& sheet, const std::string& folder,
                 const std::string& no_label, const Notify& notify);

// For an image that a metadata file covers and does not label, so that its folder does not label it instead.
inline const std::string kLeftUnlabelled = "\n";

struct MetadataFile {
  std::string path;  // as an entry's would be
  Path name;         // for messages
  std::string bytes;
};
// Labels the images beside and below each file. `entries` are sorted by path.
void apply_metadata(Entries& entries, std::vector<MetadataFile> files, const SheetColumns& columns,
                    const Notify& notify);

}  // namespace imk::io
