#include "io/archive.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>

#include "io/error.hpp"

namespace imk::io {
namespace {

constexpr std::int64_t kBlockBytes = 1 << 16, kTarRecord = 512;

std::string normal(const Path& name) { return name.lexically_normal().relative_path(); }

// libarchive converts a member's name to the thread's character set, and drops one that has no place in it.
class Utf8Names {
 public:
  Utf8Names() : before_(uselocale(utf8())) {}
  Utf8Names(const Utf8Names&) = delete;
  Utf8Names& operator=(const Utf8Names&) = delete;
  ~Utf8Names() { uselocale(before_); }

 private:
  static locale_t utf8() {
    static auto* const locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    return locale;
  }

  locale_t before_;
};

}  // namespace

// A stretch of a file, which libarchive reads through these callbacks; or else bytes in memory.
struct ArchiveReader::Source {
  std::shared_ptr<Descriptor> file;
  std::int64_t start = 0, size = 0, position = 0;
  Bytes bytes;

  static la_ssize_t read(archive* reader, void* data, const void** block) {
    auto& self = *static_cast<Source*>(data);
    self.bytes.resize(kBlockBytes);
    const auto count = static_cast<std::size_t>(std::clamp<std::int64_t>(self.size - self.position, 0, kBlockBytes));
    const ssize_t got = pread(self.file->get(), self.bytes.data(), count, self.start + self.position);
    if (got < 0) archive_set_error(reader, errno, "%s", std::generic_category().message(errno).c_str());
    self.position += std::max<ssize_t>(got, 0);
    count_bytes_read(static_cast<std::size_t>(std::max<ssize_t>(got, 0)));
    *block = self.bytes.data();
    return got;
  }

  // Never past the end, so that a member that is cut short is noticed.
  static la_int64_t skip(archive* /*reader*/, void* data, la_int64_t wanted) {
    auto& self = *static_cast<Source*>(data);
    const std::int64_t skipped = std::clamp<std::int64_t>(self.size - self.position, 0, wanted);
    self.position += skipped;
    return skipped;
  }

  static la_int64_t seek(archive* /*reader*/, void* data, la_int64_t offset, int whence) {
    auto& self = *static_cast<Source*>(data);
    const std::int64_t origin = whence == SEEK_END ? self.size : whence == SEEK_CUR ? self.position : 0;
    return self.position = std::max<std::int64_t>(0, origin + offset);
  }
};

ArchiveReader::ArchiveReader(const Path& path)
    : name_(path), source_(std::make_unique<Source>()), archive_(archive_read_new(), archive_read_free) {
  const FileState state = file_state(path);
  if (!state.problem.empty()) throw InputError("{}: {}; check the path", name_, state.problem);
  source_->file = std::make_shared<Descriptor>(path, O_RDONLY);
  if (source_->file->get() < 0) {
    throw InputError("cannot open {}: {}; check its permissions", name_, std::generic_category().message(errno));
  }
  source_->size = static_cast<std::int64_t>(state.size);
  open();
}

ArchiveReader::ArchiveReader(ArchiveReader& outer, const Member& member)
    : name_(outer.name_ + "/" + member.name),
      source_(std::make_unique<Source>()),
      archive_(archive_read_new(), archive_read_free) {
  if (member.offset) {
    source_->file = outer.source_->file;
    source_->start = static_cast<std::int64_t>(*member.offset);
    source_->size = static_cast<std::int64_t>(member.size);
  } else {
    outer.read(member, source_->bytes);
  }
  open();
}

ArchiveReader::~ArchiveReader() = default;

void ArchiveReader::open() {
  const Utf8Names names;
  archive* reader = archive_.get();
  archive_read_support_filter_all(reader);
  archive_read_support_format_tar(reader);
  archive_read_support_format_zip_seekable(reader);
  archive_read_set_format_option(reader, "tar", "read_concatenated_archives", "1");
  if (!source_->file) {
    if (archive_read_open_memory(reader, source_->bytes.data(), source_->bytes.size()) != ARCHIVE_OK) fail();
    return;
  }
  archive_read_set_seek_callback(reader, Source::seek);
  if (archive_read_open2(reader, source_.get(), nullptr, Source::read, Source::skip, nullptr) != ARCHIVE_OK) fail();
}

bool ArchiveReader::is_zip() const {
  return (archive_format(archive_.get()) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_ZIP;
}

void ArchiveReader::fail() const {
  const char* cause = archive_error_string(archive_.get());
  throw InputError("{}: cannot read this archive ({}). If it is cut short or damaged, copy it again; or leave it out",
                   name_, cause == nullptr ? "it ends early" : cause);
}

// A tar ends in records of zeros, which libarchive has passed over since the last member.
void ArchiveReader::judge_end(int status, std::int64_t last_member_end) {
  const std::int64_t passed = archive_filter_bytes(archive_.get(), 0) - last_member_end;
  if (status == ARCHIVE_EOF) {
    if (!is_zip() && passed < kTarRecord)
      end_problem_ = "it has no end marker, so members may be missing; copy it again";
    return;
  }
  const bool after_an_end = status == ARCHIVE_RETRY ? passed > 2 * kTarRecord : passed >= 4 * kTarRecord;
  if (is_zip() || !after_an_end) fail();
  end_problem_ = "what follows its end marker is no whole tar, and is ignored; copy it again if members are missing";
}

std::optional<ArchiveReader::Member> ArchiveReader::next() {
  const Utf8Names names;
  if (passed_ > 0 && !is_zip() && archive_read_data_skip(archive_.get()) != ARCHIVE_OK) fail();
  const std::int64_t last_member_end = archive_filter_bytes(archive_.get(), 0);
  archive_entry* header = nullptr;
  const int status = archive_read_next_header(archive_.get(), &header);
  // A warning means a name that is not UTF-8; libarchive then passes its bytes on as they are.
  if (status != ARCHIVE_OK && status != ARCHIVE_WARN) {
    judge_end(status, last_member_end);
    return std::nullopt;
  }
  if (archive_entry_pathname(header) == nullptr) fail();
  Member member{.name = normal(archive_entry_pathname(header)),
                .regular = archive_entry_filetype(header) == AE_IFREG,
                .number = passed_++,
                .size = static_cast<std::uint64_t>(archive_entry_size(header))};
  const bool plain_tar = source_->file && !is_zip() && archive_filter_code(archive_.get(), 0) == ARCHIVE_FILTER_NONE;
  if (plain_tar && archive_entry_sparse_count(header) == 0) {
    member.offset = static_cast<std::uint64_t>(source_->start + archive_filter_bytes(archive_.get(), 0));
  }
  if (const char* target = archive_entry_hardlink(header)) member.link = normal(target);
  if (const char* target = archive_entry_symlink(header))
    member.link = normal(Path(member.name).parent_path() / target);
  return member;
}

// Block by block, each at its own offset, which leaves the holes of a sparse member zero.
void ArchiveReader::read(const Member& member, Bytes& bytes,
                         const std::function<void(std::span<const std::byte>)>& check_start) {
  for (bool first = true;; first = false) {
    const void* block = nullptr;
    std::size_t size = 0;
    la_int64_t offset = 0;
    const int status = archive_read_data_block(archive_.get(), &block, &size, &offset);
    if (status != ARCHIVE_OK && status != ARCHIVE_EOF) fail();
    if (first && check_start) {
      constexpr std::array<std::byte, 1> kHole{};  // of a sparse member
      const std::span data(static_cast<const std::byte*>(block), size);
      check_start(status == ARCHIVE_OK && offset == 0 && size > 0 ? data : std::span<const std::byte>(kHole));
    }
    if (first) bytes.assign(member.size, std::byte{0});
    if (status == ARCHIVE_EOF) return;
    if (static_cast<std::uint64_t>(offset) + size > bytes.size()) fail();
    std::copy_n(static_cast<const std::byte*>(block), size, bytes.data() + offset);
  }
}

std::string ArchiveReader::read_text(const Member& member) {
  Bytes bytes;
  read(member, bytes);
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace imk::io
