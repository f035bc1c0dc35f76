#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <tuple>
#include <vector>

#include "io/hash.hpp"
#include "io/system/files.hpp"
#include "mpi/communicator/communicator.hpp"

// The record of one input, and collectives over a distributed list of such records.
namespace imk::io {

// The side of a train/test split. `settle_split` turns kValidation into kTrain or kTest before a listing ends.
enum class Split : std::int8_t { kNone, kTrain, kTest, kValidation };

// How an entry's bytes lie in its file.
enum class Storage : std::int8_t {
  kPlain,           // `size` bytes from `offset`: an image file, or a member of a plain tar
  kCompressed,      // member number `offset` of a compressed tar or a zip, or a sparse member
  kDescriptorRows,  // `size` rows of /descriptors from row `offset`
  kNested,          // a member of an archive in an archive: `offset` holds both numbers
};

constexpr unsigned kInnerNumberBits = 32;  // a kNested offset is (outer member number << 32) | inner member number

// One image or one descriptor set, or a bag of either.
struct Entry {
  std::string path;  // as the output files name it
  std::string label, group;
  std::string stratum;  // its value in the column of --report-by
  std::string bag;      // the name of the bag that it belongs to, if any
  std::string file;
  std::string problem;  // why it cannot be used, if it cannot
  std::uint64_t offset = 0, size = 0;
  std::uint64_t stamp = 0;    // the FileState stamp of `file` when `content` was taken
  std::uint64_t content = 0;  // hash of the bytes
  std::size_t number = 0;     // its global index in the corpus
  std::uint64_t rows = 0;     // a set's number of descriptors; for a bag, the sum of its members' `parts()`
  std::uint32_t width = 0;    // the descriptor dimension of a set that has a file to itself
  std::uint32_t line = 0;     // during listing: the line of its row in a sheet
  std::int32_t fold = -1;
  Split split = Split::kNone;
  Storage storage = Storage::kPlain;
  bool deep = false;                // its header suggests more than 8 bits a channel; set along with `content`
  bool label_from_sidecar = false;  // during listing: its label is the text of a sample's .cls or .json
  bool is_named = false;            // during listing: a sheet's row names this file alone, with its extension
  bool has_row = false;             // while a sheet is joined: a row of that sheet names this very file
  std::vector<Entry> members;       // of a bag

  [[nodiscard]] bool is_bag() const { return !members.empty(); }
  // A bag's members, or else the entry itself.
  [[nodiscard]] std::span<const Entry> inputs() const { return is_bag() ? std::span(members) : std::span(this, 1); }
  // The number of descriptors if the entry consists of sets, or else the number of images.
  [[nodiscard]] std::uint64_t parts() const { return std::max<std::uint64_t>(rows, 1); }
  // These three are not for bags. `own_name` is the entry's file, or its path if that file is an archive.
  [[nodiscard]] bool is_in_archive() const;
  [[nodiscard]] const std::string& own_name() const { return is_in_archive() ? path : file; }
  [[nodiscard]] bool is_set() const;
  // Whether it can only be reached by reading its archive from the start.
  [[nodiscard]] bool is_streamed() const { return storage == Storage::kCompressed || storage == Storage::kNested; }

  static auto fields(auto& self) {
    return std::tie(self.path, self.label, self.group, self.stratum, self.file, self.problem, self.offset, self.size,
                    self.stamp, self.content, self.number, self.fold, self.split, self.storage, self.deep,
                    self.label_from_sidecar, self.is_named, self.has_row, self.bag, self.rows, self.width, self.line,
                    self.members);
  }
};
// When entries are distributed, each rank has a contiguous block of them, and the blocks are in rank order.
using Entries = std::vector<Entry>;

// `entry`, with the size and stamp of its file, or with the reason why that file cannot be read.
Entry with_file_state(Entry entry);
Entry file_entry(const Path& file, std::string path);
// The content hash of each entry.
std::vector<std::uint64_t> contents_of(const Entries& entries);

// The functions below are collective.
// Applies `with_file_state` to each entry.
void stat_files(mpi::Communicator& world, Entries& entries);
// Concatenates what `list` finds in each of this rank's folders or archives.
Entries list_each(mpi::Communicator& world, const Entries& containers,
                  const std::function<Entries(const Entry&)>& list);
// Whether `field` is filled in for some entry of some rank.
bool any_entry_has(mpi::Communicator& world, const Entries& entries, std::string Entry::*field);
// Numbers the entries of all ranks in rank order, from `first`. Returns the number that would come next.
std::size_t number_entries(mpi::Communicator& world, Entries& entries, std::size_t first = 0);
// Distributes entries that are numbered from 0 in even blocks, sorted by number.
Entries rebalance(mpi::Communicator& world, Entries entries);
// Gives every rank the entries with these numbers. `entries` must be distributed in blocks.
Entries fetch_entries(mpi::Communicator& world, const Entries& entries, std::span<const std::size_t> numbers);

// Receives what the user should know about the corpus. Only the root's messages are shown.
using Notify = std::function<void(const std::string&)>;

}  // namespace imk::io
