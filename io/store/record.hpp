#pragma once

#include <string>
#include <type_traits>
#include <vector>

#include "io/store/stored_file.hpp"

// Stores structs in HDF5. A record type lists its members by name in an overload of
//   void describe(io::Like<Record> auto& record, const auto& member)
// A number or an array becomes a dataset, and a record becomes a group. Any other list becomes a group with the members
// "count", "0", "1" and so on.
namespace imk::io {

template <class T, class Record>
concept Like = std::is_same_v<std::remove_const_t<T>, Record>;

template <class T>
concept List = std::is_same_v<T, std::vector<typename T::value_type>>;

template <class T>
concept Table = requires(T table) {
  table.rows + table.columns + table.values.size();
};

// The optional third argument of `member`: the format version that added the member. When an earlier file is read, the
// member keeps its default.
struct Since {
  int format = 1;
};

template <class T>
void write_record(FileWriter& file, const std::string& name, const T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    write_record(file, name, static_cast<std::int8_t>(value));
  } else if constexpr (std::is_arithmetic_v<T>) {
    file.write(name, std::vector{value});
  } else if constexpr (Table<T>) {
    file.write(name, value.values, {value.rows, value.columns});
  } else if constexpr (!List<T>) {
    describe(value, [&](const char* member, const auto& part, Since /*since*/ = {}) {
      write_record(file, name + "/" + member, part);
    });
  } else if constexpr (std::is_arithmetic_v<typename T::value_type>) {
    file.write(name, value);
  } else {
    write_record(file, name + "/count", value.size());
    for (std::size_t i = 0; i < value.size(); ++i) write_record(file, name + "/" + std::to_string(i), value[i]);
  }
}

template <class T>
void read_record(const FileReader& file, const std::string& name, T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    value = file.read<std::int8_t>(name).at(0) != 0;
  } else if constexpr (std::is_arithmetic_v<T>) {
    value = file.read<T>(name).at(0);
  } else if constexpr (Table<T>) {
    value.values = file.read<float>(name);
    value.rows = file.shape(name).at(0);
    value.columns = file.shape(name).at(1);
  } else if constexpr (!List<T>) {
    describe(value, [&](const char* member, auto& part, Since since = {}) {
      if (file.version() >= since.format) read_record(file, name + "/" + member, part);
    });
  } else if constexpr (std::is_arithmetic_v<typename T::value_type>) {
    value = file.read<typename T::value_type>(name);
  } else {
    value.resize(file.read<std::size_t>(name + "/count").at(0));
    for (std::size_t i = 0; i < value.size(); ++i) read_record(file, name + "/" + std::to_string(i), value[i]);
  }
}

}  // namespace imk::io
