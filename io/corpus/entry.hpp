#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <tuple>
#include <vector>

#include "io/files.hpp"

namespace imk::io {

// Validation images join one of the other sides before a listing ends.
enum class Split : std::int8_t { kNone, kTrain, kTest, kValidation };

// How an entry's bytes lie in its file.
enum class Storage : std::int8_t {
  kPlain,           // `size` bytes from `offset`: an image file, or a member of a plain tar
  kCompressed,      // member number `offset` of a compressed tar or a zip, or a sparse member
  kDescriptorRows,  // `size` rows of /descriptors from row `offset`
  kNested,          // a member of an archive in an archive: `offset` holds both numbers
};

constexpr unsigned kInnerNumberBits = 32;  // the low ones of a nested member's offset

// One image, or one descriptor set.
struct Entry {
  std::string path;  // as the output files name it
  std::string label, group;
  std::string file;
  std::string problem;  // why it cannot be used, if it cannot
  std::uint64_t offset = 0, size = 0;
  std::uint64_t stamp = 0;    // of `file`, when `content` was taken
  std::uint64_t content = 0;  // hash of the bytes
  std::int32_t fold = -1;
  Split split = Split::kNone;
  Storage storage = Storage::kPlain;
  bool deep = false;            // its header says that it may be; known along with `content`
  bool own_label_file = false;  // while it is listed: its label is the text of a sample's .cls or .json

  // Whether it can only be reached by reading its archive from the start.
  [[nodiscard]] bool is_streamed() const { return storage == Storage::kCompressed || storage == Storage::kNested; }

  static auto fields(auto& self) {
    return std::tie(self.path, self.label, self.group, self.file, self.problem, self.offset, self.size, self.stamp,
                    self.content, self.fold, self.split, self.storage, self.deep, self.own_label_file);
  }
};
using Entries = std::vector<Entry>;

// `entry`, with the size and stamp of its file, or with the problem of that file.
Entry with_file_state(Entry entry);
Entry file_entry(const Path& file, std::string path);

// The steps of a listing that touch the file system, and that ranks can therefore share.
enum class Lookup : std::int8_t {
  kFile,    // an entry, with its file's size and stamp or its problem
  kFolder,  // what lies directly in the folder `path` below `file`; the paths of subfolders end in a slash
  // The images in an archive. Results without a file are warnings, whose text is their `problem`.
  kArchive,
};
// Makes that lookup for each of `seeds`, on any rank, and returns all results in order.
using Spread = std::function<Entries(Lookup, Entries seeds)>;
// Receives what the user should know about the corpus.
using Notify = std::function<void(const std::string&)>;

}  // namespace imk::io
