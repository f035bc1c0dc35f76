#include "io/archive/tar_writer.hpp"

#include <archive.h>
#include <archive_entry.h>

namespace imk::io {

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
