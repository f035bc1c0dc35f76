#include "io/hash.hpp"

#include <fmt/format.h>
#include <xxhash.h>

namespace imk::io {

std::uint64_t hash_bytes(std::span<const std::byte> bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::string Key::hex() const { return fmt::format("{:016x}", value_); }

}  // namespace imk::io
