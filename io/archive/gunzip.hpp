#pragma once

#include <functional>
#include <memory>

#include "mpi/communicator/serialization.hpp"

struct z_stream_s;

namespace imk::io {

// Returns a stream's next bytes, which are valid until the next call. An empty span marks the end.
using NextBlock = std::function<std::span<const std::byte>()>;

// Inflates gzip data and verifies its checksums, which libarchive does not do.
class Gunzip {
 public:
  static bool is_start(std::span<const std::byte> bytes);
  // `first` is the block that the caller has taken from `rest` already.
  Gunzip(std::span<const std::byte> first, NextBlock rest);
  Gunzip(const Gunzip&) = delete;
  Gunzip& operator=(const Gunzip&) = delete;
  ~Gunzip();

  // Behaves as a NextBlock. Throws std::runtime_error, with the cause, for damaged or truncated data.
  std::span<const std::byte> next();

 private:
  void feed(std::span<const std::byte> block);

  NextBlock rest_;
  std::unique_ptr<z_stream_s> stream_;
  Bytes inflated_;
  bool between_members_ = false;
};

}  // namespace imk::io
