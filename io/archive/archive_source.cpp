#include "io/archive/archive_source.hpp"

#include <archive.h>

#include <algorithm>
#include <utility>

namespace imk::io {
namespace {

constexpr std::int64_t kSourceBlockBytes = 1 << 16;

ArchiveSource& source_at(void* data) { return *static_cast<ArchiveSource*>(data); }

}  // namespace

ArchiveSource::ArchiveSource(FileRange range) : range_(std::move(range)), stream_([this] { return read_file(); }) {}

std::span<const std::byte> ArchiveSource::read_file() {
  buffer_.resize(static_cast<std::size_t>(std::clamp<std::int64_t>(range_.size - position_, 0, kSourceBlockBytes)));
  if (!read_at(*range_.file, static_cast<std::uint64_t>(range_.start + position_), buffer_)) {
    throw std::runtime_error("it ends early");
  }
  position_ += static_cast<std::int64_t>(buffer_.size());
  return buffer_;
}

std::optional<std::span<const std::byte>> ArchiveSource::next() try {
  if (!unread_.empty()) return std::exchange(unread_, {});
  return gunzip_ ? gunzip_->next() : stream_();
} catch (const std::runtime_error& error) {
  failure_ = error.what();
  return std::nullopt;
}

int ArchiveSource::open(archive* reader) {
  unread_ = next().value_or(unread_);
  if (!failure_.empty()) return ARCHIVE_FATAL;
  if (Gunzip::is_start(unread_)) gunzip_.emplace(std::exchange(unread_, {}), stream_);

  const auto read = [](archive* /*reader*/, void* data, const void** block) -> la_ssize_t {
    const auto bytes = source_at(data).next();
    if (!bytes) return ARCHIVE_FATAL;
    *block = bytes->data();
    return static_cast<la_ssize_t>(bytes->size());
  };
  if (range() == nullptr) {
    archive_read_support_format_zip_streamable(reader);
    return archive_read_open(reader, this, nullptr, read, nullptr);
  }

  // Never skips past the end, so that a truncated member is noticed.
  const auto skip = [](archive* /*reader*/, void* data, la_int64_t wanted) -> la_int64_t {
    ArchiveSource& self = source_at(data);
    const std::int64_t skipped = std::clamp<std::int64_t>(self.range_.size - self.position_, 0, wanted);
    self.position_ += skipped;
    return skipped;
  };
  const auto seek = [](archive* /*reader*/, void* data, la_int64_t offset, int whence) -> la_int64_t {
    ArchiveSource& self = source_at(data);
    const std::int64_t origin = whence == SEEK_END ? self.range_.size : whence == SEEK_CUR ? self.position_ : 0;
    return self.position_ = std::max<std::int64_t>(0, origin + offset);
  };
  archive_read_support_format_zip_seekable(reader);
  archive_read_set_seek_callback(reader, seek);
  return archive_read_open2(reader, this, nullptr, read, skip, nullptr);
}

void ArchiveSource::finish() {
  if (!gunzip_) return;
  for (auto block = next(); block && !block->empty();) block = next();
}

}  // namespace imk::io
