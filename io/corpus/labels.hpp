#pragma once

#include <span>

#include "io/corpus/sheet.hpp"

namespace imk::io {

// However a row names an image, their file names agree up to the first dot.
std::uint64_t hash_of_name(const std::string& path);

// The files that sheets name with their extensions, which are never left out as masks or companions. It is collective.
class NamedFiles {
 public:
  // The first rank gives the sheets.
  NamedFiles(mpi::Communicator& world, const std::vector<Sheet>& sheets);
  void mark(Entries& files) const;

 private:
  mpi::Communicator& world_;
  std::vector<std::string> paths_;  // this rank's, by `hash_of_name`
};

// Gives `entries` what a sheet's rows say of them, of their folders, or of how their names begin. A group, fold or
// split that it does not give stays. If it has labels, entries without one get `no_label`. `folder` is how the entries'
// paths begin where the sheet lies, or empty. It is collective, and the first rank gives the sheet. Each rank gets some
// of the rows that name no entry.
Entries join_labels(mpi::Communicator& world, std::span<Entry> entries, Sheet sheet, const Path& file,
                    const std::string& folder, const std::string& no_label, const Notify& notify);

// For an image that a metadata file or its sample could label and does not, so that its folder does not label it
// instead.
inline const std::string kLeftUnlabelled = "\n";

struct MetadataFile {
  std::string path;   // as an entry's would be
  Path name;          // for messages
  std::string bytes;  // on the first rank
};
// Collective. Labels the images beside and below each file. `entries` are sorted by path. It returns the rows that name
// none, likewise.
Entries apply_metadata(mpi::Communicator& world, Entries& entries, std::vector<MetadataFile> files,
                       const SheetColumns& columns, SheetUse use, const Notify& notify);

}  // namespace imk::io
