#include "io/store/joint_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "io/error.hpp"
#include "io/hash.hpp"
#include "io/store/stored_texts.hpp"

namespace imk::io {
namespace {

// The file has its whole size already. Writing through to the disk keeps a network file system from sending whole
// pages, and with them a stale copy of a neighbor's bytes.
void write_at(const Path& temporary, const Path& target, std::uint64_t offset, std::string_view text) {
  if (text.empty()) return;
  Descriptor file(temporary, O_WRONLY | O_DSYNC);
  const bool placed = file.get() >= 0 && lseek(file.get(), static_cast<off_t>(offset), SEEK_SET) >= 0;
  if (!placed || !write_all(file, text) || !file.close()) fail_to_write(target, errno);
}

std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Of all ranks' rows. Each is hashed with its number, so the sum does not depend on who holds which.
std::uint64_t sum_of_hashes(mpi::Communicator& world, std::span<const std::byte> own, std::size_t row_bytes,
                            std::size_t first_row) {
  std::uint64_t sum = 0;
  for (std::size_t row = 0; row < own.size() / row_bytes; ++row) {
    sum += hash_bytes(own.subspan(row * row_bytes, row_bytes), first_row + row);
  }
  return world.allreduce_sum(sum);
}

}  // namespace

void write_joint_text(mpi::Communicator& world, const Path& path, std::string_view header,
                      const std::function<void(const TakeText&)>& own_text) {
  constexpr std::size_t kPieceBytes = 4 << 20;
  std::size_t size = 0;
  if (world.size() > 1) own_text([&](std::string_view text) { size += text.size(); });
  std::size_t offset = header.size() + world.exscan_sum(size);
  const std::size_t total = header.size() + world.allreduce_sum(size);

  std::optional<PendingFile> file;
  const std::string temporary = world.broadcast_result([&] {
    file.emplace(path).append(header);
    if (truncate(file->temporary().c_str(), static_cast<off_t>(total)) != 0) file->fail(errno);
    return file->temporary().string();
  });
  std::string piece;
  own_text([&](std::string_view text) {
    piece += text;
    if (piece.size() < kPieceBytes) return;
    write_at(temporary, path, offset, piece);
    offset += std::exchange(piece, {}).size();
  });
  write_at(temporary, path, offset, piece);
  world.barrier();
  if (file) file->commit();
}

JointWriter::JointWriter(mpi::Communicator& world, const Path& path, const std::string& kind)
    : world_(world), path_(path), head_(world.is_root() ? std::make_unique<FileWriter>(path, kind) : nullptr) {}

void JointWriter::write(const std::string& name, const RowLayout& layout, Bytes own) {
  const std::size_t own_rows = own.size() / layout.bytes();
  const std::size_t first = world_.exscan_sum(own_rows), rows = world_.allreduce_sum(own_rows);
  const std::uint64_t checksum = sum_of_hashes(world_, own, layout.bytes(), first);
  const std::uint64_t address = world_.broadcast_result([&] { return head_->reserve(name, layout, rows, checksum); });
  pieces_.emplace_back(address + first * layout.bytes(), std::move(own));
}

void JointWriter::write(const std::string& name, std::vector<std::string_view> own) {
  set_long_texts_apart(world_, head(), name, own);
  std::size_t width = 1;
  for (const std::string_view text : own) width = std::max(width, text.size());
  width = std::ranges::max(world_.allgather(std::vector{width}));
  Bytes padded(width * own.size());
  for (std::size_t row = 0; row < own.size(); ++row) {
    std::ranges::copy(std::as_bytes(std::span(own[row])), &padded[row * width]);
  }
  write(name, {Element::kText, width}, std::move(padded));
}

void JointWriter::commit() {
  const std::string temporary = world_.broadcast_result([&] { return head_->close().string(); });
  for (const auto& [address, bytes] : pieces_) write_at(temporary, path_, address, as_text(bytes));
  world_.barrier();
  if (head_) head_->commit();
  world_.barrier();
}

JointReader::JointReader(mpi::Communicator& world, const Path& path, const std::string& kind)
    : world_(world), path_(path) {
  together([&] { head_ = std::make_unique<FileReader>(path, kind); });
}

void JointReader::together(const std::function<void()>& step) const {
  std::vector<std::string> damages;
  try {
    step();
  } catch (const DamagedFile& damage) {
    damages.emplace_back(damage.what());
  }
  damages = world_.allgather(std::move(damages));
  if (!damages.empty()) throw DamagedFile("{}", damages[0]);
}

Bytes JointReader::own_rows(const std::string& name, RowLayout& layout) const {
  FileReader::Rows own;
  std::size_t first = 0;
  together([&] {
    const std::size_t rows = head_->shape(name)[0];
    first = world_.block(rows).first;
    own = head_->rows(name, first, world_.block(rows).last);
    if (!own.checksum && world_.is_root()) head_->check_whole(name);
  });
  layout = own.layout;
  const std::uint64_t checksum = sum_of_hashes(world_, own.bytes, layout.bytes(), first);
  together([&] { head_->require(own.checksum.value_or(checksum) == checksum, name); });
  return std::move(own.bytes);
}

std::vector<std::string> JointReader::texts(const std::string& name) const {
  RowLayout layout;
  const Bytes padded = own_rows(name, layout);
  std::vector<std::string> texts = without_padding(as_text(padded), layout.bytes());
  together([&] { texts = with_long_texts(*head_, name, world_.block(head_->shape(name)[0]).first, std::move(texts)); });
  return texts;
}

}  // namespace imk::io
