#pragma once

#include "io/error.hpp"
#include "io/stored_file.hpp"
#include "pipeline/arrays/matrix.hpp"
#include "pipeline/stages/runtime/job.hpp"

// Finished results as HDF5. A record type lists its members by name in an overload of
//   void describe(Like<Record> auto& record, const auto& member)
// A number or array becomes a dataset, a record a group, and a list of others a group with "count", "0", "1", ...
namespace imk {

template <class T, class Record>
concept Like = std::is_same_v<std::remove_const_t<T>, Record>;

template <class T>
concept List = std::is_same_v<T, std::vector<typename T::value_type>>;

template <class T>
void write_record(io::FileWriter& file, const std::string& name, const T& value) {
  if constexpr (std::is_arithmetic_v<T>) {
    file.write(name, std::vector{value});
  } else if constexpr (std::is_same_v<T, Matrix>) {
    file.write(name, value.values, {value.rows, value.columns});
  } else if constexpr (!List<T>) {
    describe(value, [&](const char* member, const auto& part) { write_record(file, name + "/" + member, part); });
  } else if constexpr (std::is_arithmetic_v<typename T::value_type>) {
    file.write(name, value);
  } else {
    write_record(file, name + "/count", value.size());
    for (std::size_t i = 0; i < value.size(); ++i) write_record(file, name + "/" + std::to_string(i), value[i]);
  }
}

template <class T>
void read_record(const io::FileReader& file, const std::string& name, T& value) {
  if constexpr (std::is_arithmetic_v<T>) {
    value = file.read<T>(name).at(0);
  } else if constexpr (std::is_same_v<T, Matrix>) {
    value.values = file.read<float>(name);
    value.rows = file.shape(name).at(0);
    value.columns = file.shape(name).at(1);
  } else if constexpr (!List<T>) {
    describe(value, [&](const char* member, auto& part) { read_record(file, name + "/" + member, part); });
  } else if constexpr (std::is_arithmetic_v<typename T::value_type>) {
    value = file.read<typename T::value_type>(name);
  } else {
    value.resize(file.read<std::size_t>(name + "/count").at(0));
    for (std::size_t i = 0; i < value.size(); ++i) read_record(file, name + "/" + std::to_string(i), value[i]);
  }
}

inline io::Path record_path(const io::Path& folder, const std::string& kind, const io::Key& key) {
  return folder / (kind + "-" + key.hex() + ".h5");
}

// Collective. The record of this kind and key, or if that is missing or damaged, `compute()`, which is then stored.
template <class Compute>
auto stored_record(Job& job, const io::Path& folder, const std::string& kind, const io::Key& key,
                   const Compute& compute) {
  const io::Path path = record_path(folder, kind, key);
  decltype(compute()) record;
  bool missing = false;
  try {
    read_record(io::FileReader(path, kind), kind, record);
  } catch (const io::DamagedFile& damage) {
    if (std::filesystem::exists(path)) job.warn(std::string(damage.what()) + "; computing it again");
    missing = true;
  }
  if (!job.world.any(missing)) return record;
  record = compute();
  if (job.world.is_root()) {
    io::FileWriter file(path, kind);
    write_record(file, kind, record);
    file.commit();
  }
  job.world.barrier();
  return record;
}

}  // namespace imk
