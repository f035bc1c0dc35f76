#include "io/store/checkpoint_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <system_error>

#include "io/hash.hpp"
#include "io/store/format.hpp"

namespace imk::io {
namespace {

// Precedes each result in the file.
struct Head {
  std::uint64_t key = 0, size = 0, checksum = 0;
};

std::string first_line() {
  return fmt::format("imk checkpoints, format version {}\n", format_version_of("checkpoint"));
}

void write_results(const Path& path, const Path& shown, const Checkpoints& results) {
  Descriptor file(path, O_WRONLY | O_CREAT | O_APPEND);
  bool sound = file.get() >= 0 && (lseek(file.get(), 0, SEEK_END) > 0 || write_all(file, first_line()));
  for (const auto& [key, bytes] : results) {
    const Head head{.key = key, .size = bytes.size(), .checksum = hash_bytes(bytes, key)};
    sound = sound && write_all(file, as_chars(pack(head))) && write_all(file, as_chars(bytes));
  }
  if (!sound || fsync(file.get()) != 0 || !file.close()) fail_to_write(shown, errno);
}

// Nothing unless the file holds the whole head, and the whole result after it.
std::optional<Head> head_at(const Descriptor& file, std::uint64_t offset) {
  Head head;
  if (!read_at(file, offset, std::as_writable_bytes(std::span(&head, 1)))) return std::nullopt;
  const auto left = static_cast<std::uint64_t>(lseek(file.get(), 0, SEEK_END)) - offset - sizeof head;
  return head.size <= left ? std::optional(head) : std::nullopt;
}

}  // namespace

void append_checkpoints(const Path& path, const Checkpoints& results) {
  make_folder(path.parent_path());
  write_results(path, path, results);
}

void replace_checkpoints(const Path& path, const Checkpoints& results) {
  PendingFile file(path);
  write_results(file.temporary(), path, results);
  file.commit();
}

std::vector<CheckpointPlace> list_checkpoints(const Path& path) try {
  const Descriptor file(path, O_RDONLY);
  std::string line = first_line();
  if (file.get() < 0 || !read_at(file, 0, std::as_writable_bytes(std::span(line))) || line != first_line()) return {};
  std::vector<CheckpointPlace> places;
  std::uint64_t offset = line.size();
  while (const auto head = head_at(file, offset)) {
    places.push_back({.key = head->key, .offset = offset});
    offset += sizeof(Head) + head->size;
  }
  return places;
} catch (const std::system_error& error) {
  fail_to_read(path, error.code().value());
}

std::optional<Bytes> read_checkpoint(const Path& path, const CheckpointPlace& place) try {
  const Descriptor file(path, O_RDONLY);
  const auto head = file.get() < 0 ? std::nullopt : head_at(file, place.offset);
  if (!head) return std::nullopt;
  Bytes bytes(head->size);
  const bool sound =
      read_at(file, place.offset + sizeof(Head), bytes) && hash_bytes(bytes, place.key) == head->checksum;
  return sound ? std::optional(std::move(bytes)) : std::nullopt;
} catch (const std::system_error& error) {
  fail_to_read(path, error.code().value());
}

}  // namespace imk::io
