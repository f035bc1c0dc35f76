#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

// Packs values into bytes, for messages between ranks and for checkpoints.
namespace imk {

using Bytes = std::vector<std::byte>;

void append_raw(Bytes& bytes, std::span<const std::byte> more);
inline std::string_view as_chars(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// A value can be packed if it is trivially copyable, is a tuple or a resizable container of such values, or lists its
// members in `static auto fields(auto& self) { return std::tie(...); }`.
template <class T>
concept HasFields = requires(T& record) {
  T::fields(record);
};

template <class T>
concept IsTuple = requires {
  std::tuple_size<T>::value;
};

template <class T>
concept PlainData = std::is_trivially_copyable_v<T> && !HasFields<T>;

// Calls `put` with each run of bytes of the record, in order.
template <class T, class Put>
void flatten(const T& value, const Put& put) {
  const auto raw = [&](const auto* data, std::size_t count) { put(std::as_bytes(std::span(data, count))); };
  if constexpr (HasFields<T>) {
    std::apply([&](const auto&... field) { (flatten(field, put), ...); }, T::fields(value));
  } else if constexpr (std::is_trivially_copyable_v<T>) {
    raw(&value, 1);
  } else if constexpr (IsTuple<T>) {
    std::apply([&](const auto&... part) { (flatten(part, put), ...); }, value);
  } else {
    flatten(std::uint64_t{value.size()}, put);
    if constexpr (PlainData<typename T::value_type>) {
      raw(value.data(), value.size());
    } else {
      for (const auto& element : value) flatten(element, put);
    }
  }
}

template <class T>
void pack_onto(Bytes& bytes, const T& value) {
  flatten(value, [&](std::span<const std::byte> run) { append_raw(bytes, run); });
}

// Reads what `pack_onto` wrote, and moves `bytes` past it.
template <class T>
void unpack_next(std::span<const std::byte>& bytes, T& value) {
  const auto raw = [&](auto* data, std::size_t count) {
    const std::size_t size = count * sizeof *data;
    if (size > bytes.size()) throw std::length_error("a packed record is cut short");
    if (size > 0) std::memcpy(data, bytes.data(), size);
    bytes = bytes.subspan(size);
  };
  if constexpr (HasFields<T>) {
    std::apply([&](auto&... field) { (unpack_next(bytes, field), ...); }, T::fields(value));
  } else if constexpr (std::is_trivially_copyable_v<T>) {
    raw(&value, 1);
  } else if constexpr (IsTuple<T>) {
    std::apply([&](auto&... part) { (unpack_next(bytes, part), ...); }, value);
  } else {
    std::uint64_t size = 0;
    unpack_next(bytes, size);
    value.resize(size);
    if constexpr (PlainData<typename T::value_type>) {
      raw(value.data(), value.size());
    } else {
      for (auto& element : value) unpack_next(bytes, element);
    }
  }
}

template <class T>
Bytes pack(const T& value) {
  Bytes bytes;
  pack_onto(bytes, value);
  return bytes;
}

template <class T>
T unpack(std::span<const std::byte> bytes) {
  T value{};
  unpack_next(bytes, value);
  return value;
}

// Packs the values without a count, so that such lists can be concatenated.
template <class T>
Bytes pack_all(const std::vector<T>& values) {
  Bytes bytes;
  for (const T& value : values) pack_onto(bytes, value);
  return bytes;
}

template <class T>
void unpack_onto(std::vector<T>& values, std::span<const std::byte> bytes) {
  while (!bytes.empty()) unpack_next(bytes, values.emplace_back());
}

template <class T>
std::vector<T> unpack_all(std::span<const std::byte> bytes) {
  std::vector<T> values;
  unpack_onto(values, bytes);
  return values;
}

}  // namespace imk
