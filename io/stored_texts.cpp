#include "io/stored_texts.hpp"

#include <utility>

namespace imk::io {
namespace {

constexpr int kLongTextsSince = 3;  // a format version

}  // namespace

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

}  // namespace imk::io
