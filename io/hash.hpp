#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace imk::io {

// XXH3, which is the same in every xxHash release from 0.8 on.
std::uint64_t hash_bytes(std::span<const std::byte> bytes, std::uint64_t seed = 0);

// A hash of everything that a stored result depends on. The result is stored under this hash.
class Key {
 public:
  template <class... Parts>
  [[nodiscard]] Key with(const Parts&... parts) const {
    Key key = *this;
    (key.add(parts), ...);
    return key;
  }
  // Adds the revision of an algorithm. Revision 1 adds nothing, so that keys stored without a revision stay valid.
  [[nodiscard]] Key at_revision(std::string_view algorithm, int revision) const {
    return revision == 1 ? *this : with(algorithm, revision);
  }
  [[nodiscard]] std::uint64_t value() const { return value_; }
  [[nodiscard]] std::string hex() const;

 private:
  template <class T>
  requires std::is_arithmetic_v<T> || std::is_enum_v<T>
  void add(const T& number) { value_ = hash_bytes(std::as_bytes(std::span(&number, 1)), value_); }
  void add(std::string_view text) { value_ = hash_bytes(std::as_bytes(std::span(text)), value_); }
  void add(const Key& key) { add(key.value_); }
  template <class T>
  requires std::is_arithmetic_v<T>
  void add(std::span<const T> numbers) { value_ = hash_bytes(std::as_bytes(numbers), value_); }
  template <class T>
  void add(const std::vector<T>& numbers) {
    add(std::span(numbers));
  }

  std::uint64_t value_ = 0;
};

}  // namespace imk::io
