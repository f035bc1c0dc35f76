#include "io/store/index_file.hpp"

#include <utility>

#include "io/error.hpp"
#include "io/store/joint_file.hpp"

namespace imk::io {
namespace {

// Calls `column(dataset name, member of Entry, value of the stored type)` for each column of this format version.
void for_each_column(int version, const auto& column) {
  column("path", &Entry::path, std::string_view());
  column("label", &Entry::label, std::string_view());
  column("group", &Entry::group, std::string_view());
  column("file", &Entry::file, std::string_view());
  column("problem", &Entry::problem, std::string_view());
  column("offset", &Entry::offset, std::uint64_t());
  column("size", &Entry::size, std::uint64_t());
  column("stamp", &Entry::stamp, std::uint64_t());
  column("content", &Entry::content, std::uint64_t());
  column("fold", &Entry::fold, std::int32_t());
  column("split", &Entry::split, std::int8_t());
  column("storage", &Entry::storage, std::int8_t());
  if (version < 4) return;
  column("deep", &Entry::deep, std::int8_t());
  column("stratum", &Entry::stratum, std::string_view());
  column("bag", &Entry::bag, std::string_view());
  column("rows", &Entry::rows, std::uint64_t());
  column("width", &Entry::width, std::int32_t());
}

}  // namespace

void write_index(mpi::Communicator& world, const Path& path, const StoredIndex& index) {
  JointWriter file(world, path, "index");
  if (FileWriter* head = file.head()) {
    head->attribute("source", index.source);
    head->write("sheets/paths", index.sheets);
    head->write("sheets/digests", index.sheet_digests);
  }
  const auto write_column = [&]<class Member, class Stored>(const char* name, Member Entry::*member, const Stored&) {
    std::vector<Stored> values;
    values.reserve(index.entries.size());
    for (const Entry& entry : index.entries) values.push_back(static_cast<Stored>(entry.*member));
    file.write(name, values);
  };
  for_each_column(kNewestFormat, write_column);
  file.commit();
}

std::optional<StoredIndex> read_index(mpi::Communicator& world, const Path& path) try {
  if (!world.broadcast_result([&] { return std::filesystem::exists(path); })) return std::nullopt;
  const JointReader file(world, path, "index");
  StoredIndex index{.lists_sheets = file.head().version() >= 4};
  file.together([&] {
    const std::size_t rows = file.head().shape("path")[0];
    for (const std::size_t row : world.block(rows)) index.entries.push_back({.number = row});
    index.source = file.head().text("source");
    if (!index.lists_sheets) return;
    index.sheets = file.head().texts("sheets/paths");
    index.sheet_digests = file.head().read<std::uint64_t>("sheets/digests");
  });
  const auto read_column = [&]<class Member, class Stored>(const char* name, Member Entry::*member, const Stored&) {
    auto values = [&] {
      if constexpr (std::is_same_v<Stored, std::string_view>) {
        return file.texts(name);
      } else {
        return file.read<Stored>(name);
      }
    }();
    for (std::size_t i = 0; i < index.entries.size(); ++i) {
      index.entries[i].*member = static_cast<Member>(std::move(values.at(i)));
    }
  };
  for_each_column(file.head().version(), read_column);
  for (Entry& entry : index.entries) {
    if (entry.storage == Storage::kDescriptorRows) entry.rows = entry.size;
  }
  return index;
} catch (const DamagedFile&) {
  return std::nullopt;
}

}  // namespace imk::io
