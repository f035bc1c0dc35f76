#include "io/index_file.hpp"

#include <utility>

#include "io/error.hpp"
#include "io/stored_texts.hpp"

namespace imk::io {
namespace {

// Calls `column(dataset, member, stored type)` for each column.
void for_each_column(int version, const auto& column) {
  column("path", &Entry::path, std::string());
  column("label", &Entry::label, std::string());
  column("group", &Entry::group, std::string());
  column("file", &Entry::file, std::string());
  column("problem", &Entry::problem, std::string());
  column("offset", &Entry::offset, std::uint64_t());
  column("size", &Entry::size, std::uint64_t());
  column("stamp", &Entry::stamp, std::uint64_t());
  column("content", &Entry::content, std::uint64_t());
  column("fold", &Entry::fold, std::int32_t());
  column("split", &Entry::split, std::int8_t());
  column("storage", &Entry::storage, std::int8_t());
  if (version >= 4) column("deep", &Entry::deep, std::int8_t());
}

}  // namespace

void write_index(const Path& path, const StoredIndex& index) {
  const Entries& entries = index.entries;
  FileWriter file(path, "index");
  file.attribute("source", index.source);
  file.write("sheets/paths", index.sheets);
  file.write("sheets/digests", index.sheet_digests);
  for_each_column(kNewestFormat,
                  [&]<class Member, class Stored>(const char* name, Member Entry::*member, const Stored&) {
                    std::vector<Stored> values;
                    values.reserve(entries.size());
                    for (const Entry& entry : entries) values.push_back(static_cast<Stored>(entry.*member));
                    if constexpr (std::is_same_v<Stored, std::string>) {
                      write_texts(file, name, std::move(values));
                    } else {
                      file.write(name, values);
                    }
                  });
  file.commit();
}

std::optional<StoredIndex> read_index(const Path& path) try {
  const FileReader file(path, "index");
  StoredIndex index{Entries(file.shape("path")[0]), file.text("source")};
  index.lists_sheets = file.version() >= 4;
  if (index.lists_sheets) {
    index.sheets = file.texts("sheets/paths");
    index.sheet_digests = file.read<std::uint64_t>("sheets/digests");
  }
  for_each_column(file.version(),
                  [&]<class Member, class Stored>(const char* name, Member Entry::*member, const Stored&) {
                    std::vector<Stored> values;
                    if constexpr (std::is_same_v<Stored, std::string>) {
                      values = read_texts(file, name);
                    } else {
                      values = file.read<Stored>(name);
                    }
                    for (std::size_t i = 0; i < index.entries.size(); ++i) {
                      index.entries[i].*member = static_cast<Member>(std::move(values.at(i)));
                    }
                  });
  return index;
} catch (const DamagedFile&) {
  return std::nullopt;
}

}  // namespace imk::io
