#include "io/tar.hpp"

#include <archive.h>
#include <archive_entry.h>

#include "io/error.hpp"

namespace imk::io {
namespace {

constexpr std::size_t kBlockBytes = 1 << 16;

std::string normal(const Path& name) { return name.lexically_normal().relative_path(); }

}  // namespace

TarReader::TarReader(Path path) : path_(std::move(path)), archive_(archive_read_new(), archive_read_free) {
  archive_read_support_filter_all(archive_.get());
  archive_read_support_format_tar(archive_.get());
  if (archive_read_open_filename(archive_.get(), path_.c_str(), kBlockBytes) != ARCHIVE_OK) fail();
}

void TarReader::fail() const {
  const char* cause = archive_error_string(archive_.get());
  throw InputError("{}: cannot read this tar file ({}); copy it again, or leave it out", path_.string(),
                   cause == nullptr ? "it is cut short" : cause);
}

std::optional<TarReader::Member> TarReader::next() {
  archive_entry* header = nullptr;
  const int status = archive_read_next_header(archive_.get(), &header);
  if (status == ARCHIVE_EOF) return std::nullopt;
  // A warning means a name outside the locale's character set; libarchive then passes its bytes on as they are.
  if ((status != ARCHIVE_OK && status != ARCHIVE_WARN) || archive_entry_pathname(header) == nullptr) fail();
  Member member{.name = normal(archive_entry_pathname(header)),
                .regular = archive_entry_filetype(header) == AE_IFREG,
                .number = passed_++,
                .offset = static_cast<std::uint64_t>(archive_filter_bytes(archive_.get(), 0)),
                .size = static_cast<std::uint64_t>(archive_entry_size(header))};
  if (const char* target = archive_entry_hardlink(header)) member.link = normal(target);
  if (const char* target = archive_entry_symlink(header)) {
    member.link = normal(Path(member.name).parent_path() / target);
  }
  return member;
}

void TarReader::read(const Member& member, Bytes& bytes) {
  bytes.resize(member.size);
  if (archive_read_data(archive_.get(), bytes.data(), bytes.size()) != static_cast<la_ssize_t>(bytes.size())) fail();
}

bool TarReader::compressed() const { return archive_filter_code(archive_.get(), 0) != ARCHIVE_FILTER_NONE; }

TarWriter::TarWriter(const Path& path) : pending_(path), archive_(archive_write_new(), archive_write_free) {
  archive_write_set_format_ustar(archive_.get());
  if (archive_write_open_filename(archive_.get(), pending_.temporary().c_str()) != ARCHIVE_OK) {
    pending_.fail(archive_errno(archive_.get()));
  }
}

void TarWriter::add(const std::string& name, std::span<const std::byte> bytes) {
  const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> header(archive_entry_new(), archive_entry_free);
  archive_entry_set_pathname(header.get(), name.c_str());
  archive_entry_set_mode(header.get(), AE_IFREG | 0644);
  archive_entry_set_size(header.get(), static_cast<la_int64_t>(bytes.size()));
  if (archive_write_header(archive_.get(), header.get()) != ARCHIVE_OK ||
      archive_write_data(archive_.get(), bytes.data(), bytes.size()) < 0) {
    pending_.fail(archive_errno(archive_.get()));
  }
}

void TarWriter::commit() {
  if (archive_write_close(archive_.get()) != ARCHIVE_OK) pending_.fail(archive_errno(archive_.get()));
  pending_.commit();
}

}  // namespace imk::io
