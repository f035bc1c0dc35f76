#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <tuple>
#include <vector>

#include "io/hash.hpp"
#include "io/system/files.hpp"
#include "mpi/communicator/communicator.hpp"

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

// One image or one descriptor set, or a bag of either.
struct Entry {
  std::string path;  // as the output files name it
  std::string label, group;
  std::string stratum;  // its value in the column that figures are reported by
  std::string bag;      // the name of the one that it belongs in, if any
  std::string file;
  std::string problem;  // why it cannot be used, if it cannot
  std::uint64_t offset = 0, size = 0;
  std::uint64_t stamp = 0;    // of `file`, when `content` was taken
  std::uint64_t content = 0;  // hash of the bytes
  std::size_t number = 0;     // its place in the corpus
  std::uint64_t rows = 0;     // a set's descriptors; or for a bag, the parts of all its members
  std::uint32_t width = 0;    // of a set in a file of its own
  std::uint32_t line = 0;     // while it is listed: that of its row in a sheet
  std::int32_t fold = -1;
  Split split = Split::kNone;
  Storage storage = Storage::kPlain;
  bool deep = false;            // its header says that it may be; known along with `content`
  bool own_label_file = false;  // while it is listed: its label is the text of a sample's .cls or .json
  bool is_named = false;        // while it is listed: a sheet names it, and no other file, with its extension
  bool has_row = false;         // while a sheet is joined: it has a row of its own there
  std::vector<Entry> members;   // of a bag

  [[nodiscard]] bool is_bag() const { return !members.empty(); }
  // Its members, or itself.
  [[nodiscard]] std::span<const Entry> inputs() const { return is_bag() ? std::span(members) : std::span(this, 1); }
  // Its descriptors if it has sets, or else its images.
  [[nodiscard]] std::uint64_t parts() const { return std::max<std::uint64_t>(rows, 1); }
  // These three are not for bags. The name is that of its file, or its path in an archive.
  [[nodiscard]] bool is_in_archive() const;
  [[nodiscard]] const std::string& own_name() const { return is_in_archive() ? path : file; }
  [[nodiscard]] bool is_set() const;
  // Whether it can only be reached by reading its archive from the start.
  [[nodiscard]] bool is_streamed() const { return storage == Storage::kCompressed || storage == Storage::kNested; }

  static auto fields(auto& self) {
    return std::tie(self.path, self.label, self.group, self.stratum, self.file, self.problem, self.offset, self.size,
                    self.stamp, self.content, self.number, self.fold, self.split, self.storage, self.deep,
                    self.own_label_file, self.is_named, self.has_row, self.bag, self.rows, self.width, self.line,
                    self.members);
  }
};
// Where they are spread, each rank has a stretch of them, and the stretches lie in rank order.
using Entries = std::vector<Entry>;

// `entry`, with the size and stamp of its file, or with the problem of that file.
Entry with_file_state(Entry entry);
Entry file_entry(const Path& file, std::string path);
// The content hash of each entry.
std::vector<std::uint64_t> contents_of(const Entries& entries);

// These are collective. The first gives each entry the present state of its file.
void look_at_files(mpi::Communicator& world, Entries& entries);
// What `list` finds in each of this rank's folders or archives, end to end.
Entries list_each(mpi::Communicator& world, const Entries& holders, const std::function<Entries(const Entry&)>& list);
// Numbers the entries of all ranks in turn, from `first`. Returns the number that would come next.
std::size_t number_entries(mpi::Communicator& world, Entries& entries, std::size_t first = 0);
// Gives each rank an even share of entries that are numbered from 0, in the order of their numbers.
Entries rebalance(mpi::Communicator& world, Entries entries);
// Gives every rank these of the entries, which are spread evenly.
Entries fetch_entries(mpi::Communicator& world, const Entries& entries, std::span<const std::size_t> numbers);

// Receives what the user should know about the corpus. Only what the first rank gives it is shown.
using Notify = std::function<void(const std::string&)>;

}  // namespace imk::io
