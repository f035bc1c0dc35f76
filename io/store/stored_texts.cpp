#include "io/store/stored_texts.hpp"

namespace imk::io {

void set_long_texts_apart(mpi::Communicator& world, FileWriter* file, const std::string& name,
                          std::vector<std::string_view>& local) {
  constexpr std::size_t kAlwaysInline = 256, kMeansInline = 4;
  std::size_t letters = 0;
  for (const std::string_view text : local) letters += text.size();
  letters = world.allreduce_sum(letters);
  const std::size_t first = world.exscan_sum(local.size()),
                    rows = std::max<std::size_t>(1, world.allreduce_sum(local.size()));
  const std::size_t widest = std::max(kAlwaysInline, kMeansInline * letters / rows);
  std::vector<std::uint64_t> long_rows;
  std::vector<std::string> long_texts;
  for (std::size_t row = 0; row < local.size(); ++row) {
    if (local[row].size() <= widest) continue;
    long_rows.push_back(first + row);
    long_texts.emplace_back(std::exchange(local[row], {}));
  }
  long_rows = world.gather(std::move(long_rows));
  long_texts = world.gather(std::move(long_texts));
  if (file == nullptr) return;
  file->write("long/" + name + "/rows", long_rows);
  file->write("long/" + name + "/texts", long_texts);
}

std::vector<std::string> with_long_texts(const FileReader& file, const std::string& name, std::size_t first_row,
                                         std::vector<std::string> texts) {
  constexpr int kSince = 3;  // a format version
  if (file.version() < kSince) return texts;
  const auto rows = file.read<std::uint64_t>("long/" + name + "/rows");
  const auto long_texts = file.texts("long/" + name + "/texts");
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (rows[i] >= first_row && rows[i] < first_row + texts.size()) texts[rows[i] - first_row] = long_texts.at(i);
  }
  return texts;
}

void write_texts(FileWriter& file, const std::string& name, const std::vector<std::string>& texts) {
  std::vector<std::string_view> usual(texts.begin(), texts.end());
  set_long_texts_apart(mpi::self(), &file, name, usual);
  file.write(name, std::vector<std::string>(usual.begin(), usual.end()));
}

}  // namespace imk::io
