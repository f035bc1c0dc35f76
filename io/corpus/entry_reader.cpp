#include "io/corpus/entry_reader.hpp"

#include <algorithm>

#include "io/error.hpp"
#include "io/image/decode.hpp"
#include "io/system/input_memory.hpp"
#include "io/text/text.hpp"

namespace imk::io {
namespace {

// Of a file larger than kSmallFile, the first bytes are checked before all of it is read.
constexpr std::uint64_t kSmallFile = 8 << 20, kFirstBytes = 512;
constexpr std::uint64_t kLargestFile = std::uint64_t{4} << 30U;

void check_large_image(std::span<const std::byte> start, std::uint64_t size) {
  if (size <= kSmallFile) return;
  require_image_format({reinterpret_cast<const char*>(start.data()), start.size()});
  if (size > kLargestFile) throw BadImage("the file is past the limit of {}", byte_size(kLargestFile));
  require_memory(static_cast<double>(size), "reading it", "leave it out with --exclude");
}

void check_large_set(std::span<const std::byte> /*start*/, std::uint64_t size) {
  constexpr double kCopies = 3;  // HDF5 copies a file as it opens it in memory
  require_memory(kCopies * static_cast<double>(size), "reading it from its archive", "unpack the archive");
}

auto check_for(const Entry& entry) { return entry.is_set() ? check_large_set : check_large_image; }

ArchiveReader::Member member_numbered(ArchiveReader& archive, std::uint64_t number) {
  while (const auto member = archive.next()) {
    if (member->number == number) return *member;
  }
  throw BadImage("no longer in its archive");
}

}  // namespace

void sort_for_reading(std::span<const Entry> entries, std::vector<std::size_t>& positions) {
  // A corpus lists the members of a tar together, so file names are compared once for each run of them.
  struct Run {
    std::string_view file;
    std::size_t first, last;
  };
  std::vector<Run> runs;
  for (std::size_t i = 0; i < positions.size(); ++i) {
    if (runs.empty() || runs.back().file != entries[positions[i]].file) {
      runs.push_back({entries[positions[i]].file, i, i});
    }
    ++runs.back().last;
  }
  std::stable_sort(runs.begin(), runs.end(), [](const Run& a, const Run& b) { return a.file < b.file; });

  std::vector<std::pair<std::uint64_t, std::size_t>> members;  // of one file: offsets and positions
  std::vector<std::size_t> sorted;
  sorted.reserve(positions.size());
  for (std::size_t r = 0; r < runs.size(); ++r) {
    for (std::size_t i = runs[r].first; i < runs[r].last; ++i) {
      members.emplace_back(entries[positions[i]].offset, positions[i]);
    }
    if (r + 1 < runs.size() && runs[r + 1].file == runs[r].file) continue;
    std::sort(members.begin(), members.end());
    for (const auto& member : members) sorted.push_back(member.second);
    members.clear();
  }
  positions = std::move(sorted);
}

std::vector<std::size_t> reading_order(std::span<const Entry> entries) {
  std::vector<std::size_t> positions(entries.size());
  std::iota(positions.begin(), positions.end(), 0);
  sort_for_reading(entries, positions);
  return positions;
}

void attribute_memory_errors(const Entry& entry, const std::function<void()>& work) try {
  work();
} catch (const TooLargeForMemory& large) {
  throw InputError("{}: {}", entry.path, large.what());
} catch (const std::bad_alloc&) {
  throw Error("{}: out of memory; give the job more or fewer threads, or skip such images with a lower --max-pixels",
              entry.path);
}

std::span<const std::byte> EntryReader::read(const Entry& entry) {
  if (entry.is_streamed() && prefetched_.contains({entry.file, entry.offset})) return *bytes_of(entry, *this);
  thread_local Bytes bytes;
  if (bytes.capacity() > 2 * kSmallFile) bytes = Bytes();  // so that one huge file does not cost its memory for good
  attribute_memory_errors(entry, [&] { read_into(entry, bytes); });
  return bytes;
}

std::unique_ptr<SetFile> EntryReader::open_set(const Entry& entry) {
  if (entry.storage == Storage::kDescriptorRows) return open_descriptor_rows(entry.file, entry.offset, entry.size);
  if (!entry.problem.empty()) throw BadImage("{}", entry.problem);
  if (!entry.is_streamed()) {
    Bytes first_bytes;
    const auto file = std::make_shared<InputFile>(entry.file);
    file->read(entry.offset, std::min(entry.size, kFirstBytes), first_bytes);
    const auto read_at = [file, start = entry.offset](std::uint64_t offset, std::span<std::byte> part) {
      file->read(start + offset, part);
    };
    if (starts_as_npy(first_bytes)) return open_npy(read_at, entry.size);
    if (!entry.is_in_archive()) return open_hdf5_set(entry.file);
  }
  const auto bytes = bytes_of(entry, *this);
  const auto copy_from = [bytes](std::uint64_t offset, std::span<std::byte> part) {
    std::ranges::copy(std::span(*bytes).subspan(offset, part.size()), part.begin());
  };
  return starts_as_npy(*bytes) ? open_npy(copy_from, bytes->size()) : open_hdf5_set(*bytes);
}

void EntryReader::prefetch(const Entry& entry, EntryReader& other) {
  prefetched_.clear();
  if (!entry.is_streamed()) return;
  for (const std::size_t i : reading_order(entry.inputs())) {
    const Entry& input = entry.inputs()[i];
    if (!input.is_streamed()) continue;
    const auto bytes = bytes_of(input, other);
    prefetched_[{input.file, input.offset}] = bytes;
  }
}

std::shared_ptr<const Bytes> EntryReader::bytes_of(const Entry& entry, EntryReader& reader) const {
  if (const auto held = prefetched_.find({entry.file, entry.offset}); held != prefetched_.end()) return held->second;
  const auto bytes = std::make_shared<Bytes>();
  attribute_memory_errors(entry, [&] { reader.read_into(entry, *bytes); });
  return bytes;
}

void EntryReader::read_into(const Entry& entry, Bytes& bytes) {
  if (!entry.problem.empty()) throw BadImage("{}", entry.problem);
  if (entry.storage != Storage::kPlain) return read_streamed(entry, bytes);
  if (!plain_ || plain_->path() != entry.file) plain_ = std::make_unique<InputFile>(entry.file);
  if (entry.size > kSmallFile) {
    plain_->read(entry.offset, kFirstBytes, bytes);
    check_for(entry)(bytes, entry.size);
  }
  plain_->read(entry.offset, entry.size, bytes);
}

void EntryReader::read_streamed(const Entry& entry, Bytes& bytes) {
  const bool nested = entry.storage == Storage::kNested;
  const std::uint64_t number = nested ? entry.offset >> kInnerNumberBits : entry.offset;
  const std::uint64_t inner_number = entry.offset - (number << kInnerNumberBits);
  const bool same_file = stream_ && stream_->name() == entry.file;
  const bool ahead_in_inner = nested && same_file && inner_ && stream_->members_passed() == number + 1 &&
                              inner_->members_passed() <= inner_number;
  if (!ahead_in_inner) {
    inner_.reset();
    if (!same_file || stream_->members_passed() > number) stream_ = std::make_unique<ArchiveReader>(entry.file);
    const auto member = member_numbered(*stream_, number);
    if (!nested) return stream_->read(member, bytes, check_for(entry));
    inner_ = std::make_unique<ArchiveReader>(*stream_, member);
  }
  inner_->read(member_numbered(*inner_, inner_number), bytes, check_for(entry));
}

}  // namespace imk::io
