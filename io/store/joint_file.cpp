#include "io/store/joint_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "io/error.hpp"
#include "io/hash.hpp"
#include "io/store/stored_texts.hpp"

namespace imk::io {
namespace {

// The file has its full size already. O_DSYNC keeps a network file system from sending whole pages, which would include
// a stale copy of another rank's bytes.
void write_at(const Path& temporary, const Path& target, std::uint64_t offset, std::string_view text) {
  if (text.empty()) return;
  Descriptor file(temporary, O_WRONLY | O_DSYNC);
  const bool placed = file.get() >= 0 && lseek(file.get(), static_cast<off_t>(offset), SEEK_SET) >= 0;
  if (!placed || !write_all(file, text) || !file.close()) fail_to_write(target, errno);
}

// A checksum of all ranks' rows. Each row is hashed with its global index, so the sum does not depend on the partition.
std::uint64_t sum_of_hashes(mpi::Communicator& world, std::span<const std::byte> local, std::size_t row_bytes,
                            std::size_t first_row) {
  std::uint64_t sum = 0;
  for (std::size_t row = 0; row < local.size() / row_bytes; ++row) {
    sum += hash_bytes(local.subspan(row * row_bytes, row_bytes), first_row + row);
  }
  return world.allreduce_sum(sum);
}

}  // namespace

void write_joint_text(mpi::Communicator& world, const Path& path, std::string_view header,
                      const std::function<void(const TakeText&)>& local_text) {
  constexpr std::size_t kPieceBytes = 4 << 20;
  std::size_t size = 0;
  if (world.size() > 1) local_text([&](std::string_view text) { size += text.size(); });
  std::size_t offset = header.size() + world.exscan_sum(size);
  const std::size_t total = header.size() + world.allreduce_sum(size);

  std::optional<PendingFile> file;
  const std::string temporary = world.broadcast_result([&] {
    file.emplace(path).append(header);
    if (truncate(file->temporary().c_str(), static_cast<off_t>(total)) != 0) file->fail(errno);
    return file->temporary().string();
  });
  std::string piece;
  local_text([&](std::string_view text) {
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

void JointWriter::write(const std::string& name, const RowLayout& layout, Bytes local) {
  const std::size_t local_rows = local.size() / layout.bytes();
  const std::size_t first = world_.exscan_sum(local_rows), rows = world_.allreduce_sum(local_rows);
  const std::uint64_t checksum = sum_of_hashes(world_, local, layout.bytes(), first);
  const std::uint64_t address = world_.broadcast_result([&] { return head_->reserve(name, layout, rows, checksum); });
  blocks_.push_back({.address = address + first * layout.bytes(), .bytes = std::move(local)});
}

void JointWriter::write(const std::string& name, std::vector<std::string_view> local) {
  set_long_texts_apart(world_, head(), name, local);
  std::size_t width = 1;
  for (const std::string_view text : local) width = std::max(width, text.size());
  width = std::ranges::max(world_.allgather(std::vector{width}));
  Bytes padded(width * local.size());
  for (std::size_t row = 0; row < local.size(); ++row) {
    std::ranges::copy(std::as_bytes(std::span(local[row])), &padded[row * width]);
  }
  write(name, {Element::kText, width}, std::move(padded));
}

void JointWriter::commit() {
  const std::string temporary = world_.broadcast_result([&] { return head_->close().string(); });
  for (const auto& [address, bytes] : blocks_) write_at(temporary, path_, address, as_chars(bytes));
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

Bytes JointReader::local_rows(const std::string& name, RowLayout& layout) const {
  FileReader::Rows local;
  std::size_t first = 0;
  together([&] {
    const std::size_t rows = head_->shape(name)[0];
    first = world_.block(rows).first;
    local = head_->rows(name, first, world_.block(rows).last);
    if (!local.checksum && world_.is_root()) head_->check_whole(name);
  });
  layout = local.layout;
  const std::uint64_t checksum = sum_of_hashes(world_, local.bytes, layout.bytes(), first);
  together([&] { head_->require(local.checksum.value_or(checksum) == checksum, name); });
  return std::move(local.bytes);
}

std::vector<std::string> JointReader::texts(const std::string& name) const {
  RowLayout layout;
  const Bytes padded = local_rows(name, layout);
  std::vector<std::string> texts = without_padding(as_chars(padded), layout.bytes());
  together([&] { texts = with_long_texts(*head_, name, world_.block(head_->shape(name)[0]).first, std::move(texts)); });
  return texts;
}

}  // namespace imk::io
