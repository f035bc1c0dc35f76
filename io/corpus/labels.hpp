#pragma once

#include <span>

#include "io/corpus/sheet.hpp"

// Joins the rows of sheets to the inputs that they name.
namespace imk::io {

// A hash of the file name up to its first dot. A row and the image that it names have the same hash, however the row
// spells the path, so the hash can bring both to one rank.
std::uint64_t hash_of_name(const std::string& path);

// Files that a sheet names with their extensions are never left out as masks or companions. Both functions are
// collective. The first scatters such paths from the root's sheets by `hash_of_name`; the second sets `is_named`.
std::vector<std::string> scatter_named_files(mpi::Communicator& world, const std::vector<Sheet>& sheets);
void mark_named_files(mpi::Communicator& world, const std::vector<std::string>& named_files, Entries& files);

// Collective; the root gives the sheet. Copies the cells of each row to the entries that it names as a file, a folder
// or a name prefix. An entry keeps a group, fold or split that the sheet does not give. If the sheet has labels,
// entries without one get `no_label`. `folder` is the prefix of the entries' paths at which the sheet lies, or empty.
// Returns this rank's part of the rows that name no entry.
Entries join_labels(mpi::Communicator& world, std::span<Entry> entries, Sheet sheet, const Path& file,
                    const std::string& folder, const std::string& no_label, const Notify& notify);

// A placeholder label for an image that a sheet or sidecar could label and does not. It keeps the image's folder from
// labelling it instead, and `read_layout` clears it.
inline const std::string kLeftUnlabelled = "\n";

struct MetadataFile {
  std::string path;   // as an entry's would be
  Path name;          // for messages
  std::string bytes;  // on the root
};
// Collective. Labels the images beside and below each file. `entries` must be sorted by path. Returns this rank's part
// of the rows that name no entry.
Entries apply_metadata(mpi::Communicator& world, Entries& entries, std::vector<MetadataFile> files,
                       const SheetColumns& columns, SheetUse use, const Notify& notify);

}  // namespace imk::io
