#include "io/archive/gunzip.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <stdexcept>

namespace imk::io {
namespace {

constexpr std::size_t kGunzipBlockBytes = 1 << 16;
constexpr int kGzipOnly = 16 + MAX_WBITS;
constexpr std::byte kFirstByte{0x1f}, kSecondByte{0x8b};

}  // namespace

bool Gunzip::is_start(std::span<const std::byte> bytes) {
  return bytes.size() >= 2 && bytes[0] == kFirstByte && bytes[1] == kSecondByte;
}

Gunzip::Gunzip(std::span<const std::byte> first, NextBlock rest)
    : rest_(std::move(rest)), stream_(std::make_unique<z_stream>()), inflated_(kGunzipBlockBytes) {
  if (inflateInit2(stream_.get(), kGzipOnly) != Z_OK) throw std::bad_alloc();
  feed(first);
}

Gunzip::~Gunzip() { inflateEnd(stream_.get()); }

void Gunzip::feed(std::span<const std::byte> block) {
  stream_->next_in = reinterpret_cast<const Bytef*>(block.data());
  stream_->avail_in = static_cast<uInt>(block.size());
}

std::span<const std::byte> Gunzip::next() {
  z_stream& stream = *stream_;
  stream.next_out = reinterpret_cast<Bytef*>(inflated_.data());
  stream.avail_out = kGunzipBlockBytes;
  while (stream.avail_out > 0) {
    if (stream.avail_in == 0) feed(rest_());
    if (between_members_) {
      if (stream.avail_in == 0 || *stream.next_in == 0) break;  // tapes and some writers pad with zeros
      inflateReset(&stream);
    }
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status == Z_BUF_ERROR) throw std::runtime_error("its gzip data ends early");
    if (status != Z_OK && status != Z_STREAM_END) {
      throw std::runtime_error(std::string("its gzip data is damaged: ") + (stream.msg == nullptr ? "" : stream.msg));
    }
    between_members_ = status == Z_STREAM_END;
  }
  return std::span(inflated_).first(kGunzipBlockBytes - stream.avail_out);
}

}  // namespace imk::io
