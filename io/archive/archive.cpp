#include "io/archive/archive.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>

#include <algorithm>
#include <clocale>

#include "io/archive/archive_source.hpp"
#include "io/error.hpp"

namespace imk::io {
namespace {

constexpr std::int64_t kBlockBytes = 1 << 16, kTarRecord = 512;

std::string normal(const Path& name) { return name.lexically_normal().relative_path(); }

// Sets the thread's locale to UTF-8 while in scope. libarchive converts a member's name to the thread's character set,
// and drops a name that it cannot convert.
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

ArchiveReader::ArchiveReader(const Path& path) : name_(path), archive_(archive_read_new(), archive_read_free) {
  const FileState state = file_state(path);
  if (!state.problem.empty()) throw InputError("{}: {}; check the path", name_, state.problem);
  const auto file = std::make_shared<Descriptor>(path, O_RDONLY);
  if (file->get() < 0) {
    throw InputError("cannot open {}: {}; check its permissions", name_, std::generic_category().message(errno));
  }
  source_ = std::make_unique<ArchiveSource>(ArchiveSource::FileRange{file, 0, static_cast<std::int64_t>(state.size)});
  open();
}

ArchiveReader::ArchiveReader(ArchiveReader& outer, const Member& member)
    : name_(outer.name_ + "/" + member.name), archive_(archive_read_new(), archive_read_free) {
  if (member.offset) {
    source_ =
        std::make_unique<ArchiveSource>(ArchiveSource::FileRange{.file = outer.source_->range()->file,
                                                                 .start = static_cast<std::int64_t>(*member.offset),
                                                                 .size = static_cast<std::int64_t>(member.size)});
  } else {
    source_ = std::make_unique<ArchiveSource>([&outer] { return outer.next_block(); });
  }
  open();
}

ArchiveReader::~ArchiveReader() = default;

void ArchiveReader::open() {
  const Utf8Names names;
  archive* reader = archive_.get();
  archive_read_support_filter_all(reader);
  archive_read_support_format_tar(reader);
  archive_read_set_format_option(reader, "tar", "read_concatenated_archives", "1");
  if (source_->open(reader) != ARCHIVE_OK) fail();
}

bool ArchiveReader::is_zip() const {
  return (archive_format(archive_.get()) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_ZIP;
}

void ArchiveReader::fail() const {
  const std::string& failure = source_->failure();
  const char* cause = failure.empty() ? archive_error_string(archive_.get()) : failure.c_str();
  throw InputError("{}: cannot read this archive ({}). If it is cut short or damaged, copy it again; or leave it out",
                   name_, cause == nullptr ? "it ends early" : cause);
}

// Decides whether the archive ended properly. A tar ends in records of zeros, which libarchive has skipped since the
// last member.
void ArchiveReader::check_end(int status, std::int64_t last_member_end) {
  const std::int64_t passed = archive_filter_bytes(archive_.get(), 0) - last_member_end;
  source_->finish();
  // Damage to compressed data shows only in the checksum, which may come after the last member.
  const bool decompressed = archive_filter_code(archive_.get(), 0) != ARCHIVE_FILTER_NONE;
  if (!source_->failure().empty() || (decompressed && status == ARCHIVE_FATAL)) fail();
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
  // A warning means a name that is not UTF-8; libarchive then returns the name's bytes unchanged.
  if (status != ARCHIVE_OK && status != ARCHIVE_WARN) {
    check_end(status, last_member_end);
    return std::nullopt;
  }
  if (archive_entry_pathname(header) == nullptr) fail();
  Member member{.name = normal(archive_entry_pathname(header)),
                .regular = archive_entry_filetype(header) == AE_IFREG,
                .number = passed_++,
                .size = static_cast<std::uint64_t>(archive_entry_size(header))};
  const ArchiveSource::FileRange* range = source_->range();
  const bool plain_tar = range != nullptr && !is_zip() && archive_filter_code(archive_.get(), 0) == ARCHIVE_FILTER_NONE;
  if (plain_tar && archive_entry_sparse_count(header) == 0) {
    member.offset = static_cast<std::uint64_t>(range->start + archive_filter_bytes(archive_.get(), 0));
  }
  if (const char* target = archive_entry_hardlink(header)) member.link = normal(target);
  if (const char* target = archive_entry_symlink(header))
    member.link = normal(Path(member.name).parent_path() / target);
  return member;
}

// The holes of a sparse member come as zeros.
std::span<const std::byte> ArchiveReader::next_block() {
  block_.resize(kBlockBytes);
  const la_ssize_t got = archive_read_data(archive_.get(), block_.data(), block_.size());
  if (got < 0) fail();
  return std::span(block_).first(static_cast<std::size_t>(got));
}

void ArchiveReader::read(const Member& member, Bytes& bytes, const SizeCheck& check) {
  bytes.clear();
  std::uint64_t checked_size = 0;
  for (auto block = next_block(); !block.empty(); block = next_block()) {
    if (bytes.size() + block.size() > checked_size) {
      checked_size = std::max<std::uint64_t>({member.size, 2 * checked_size, bytes.size() + block.size()});
      check(bytes.empty() ? block : bytes, checked_size);
      bytes.reserve(checked_size);
    }
    append_raw(bytes, block);
  }
  if (bytes.size() >= member.size) return;
  // A sparse member that ends in a hole: the remaining bytes are zeros.
  bytes.resize(std::max<std::uint64_t>(bytes.size(), std::min<std::uint64_t>(member.size, kBlockBytes)));
  check(bytes, member.size);
  bytes.resize(member.size);
}

void ArchiveReader::read_in_pieces(const std::function<void(std::string_view)>& take) {
  for (auto block = next_block(); !block.empty(); block = next_block()) {
    take(as_chars(block));
  }
}

}  // namespace imk::io
