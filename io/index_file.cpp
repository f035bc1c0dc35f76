#include "io/index_file.hpp"

#include <utility>

#include "io/error.hpp"
#include "io/stored_file.hpp"

namespace imk::io {
namespace {

constexpr int kLongTextsSince = 3;  // a format version

// Calls `column(dataset, member, stored type)` for each column.
void for_each_column(const auto& column) {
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
}

// Strings have a fixed width, so the few that are far longer than the others lie apart, and leave their rows empty.
void write_texts(FileWriter& file, const std::string& name, std::vector<std::string> texts) {
  constexpr std::size_t kAlwaysInline = 256, kMeansInline = 4;
  std::size_t total = 0;
  for (const std::string& text : texts) total += text.size();
  const std::size_t widest = std::max(kAlwaysInline, kMeansInline * total / std::max<std::size_t>(1, texts.size()));
  std::vector<std::uint64_t> long_rows;
  std::vector<std::string> long_texts;
  for (std::size_t row = 0; row < texts.size(); ++row) {
    if (texts[row].size() <= widest) continue;
    long_rows.push_back(row);
    long_texts.push_back(std::exchange(texts[row], {}));
  }
  file.write(name, texts);
  file.write("long/" + name + "/rows", long_rows);
  file.write("long/" + name + "/texts", long_texts);
}

std::vector<std::string> read_texts(const FileReader& file, const std::string& name) {
  std::vector<std::string> texts = file.texts(name);
  if (file.version() < kLongTextsSince) return texts;
  const auto long_rows = file.read<std::uint64_t>("long/" + name + "/rows");
  const auto long_texts = file.texts("long/" + name + "/texts");
  for (std::size_t i = 0; i < long_rows.size(); ++i) texts.at(long_rows[i]) = long_texts.at(i);
  return texts;
}

}  // namespace

void write_index(const Path& path, const Entries& entries, const std::string& source) {
  FileWriter file(path, "index");
  file.attribute("source", source);
  for_each_column([&]<class Member, class Stored>(const char* name, Member Entry::*member, const Stored&) {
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
  for_each_column([&]<class Member, class Stored>(const char* name, Member Entry::*member, const Stored&) {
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
