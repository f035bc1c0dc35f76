// Rows that ranks own, against plain loops over all of them. No test uses ASSERT before a collective.
#include <fstream>

#include "io/error.hpp"
#include "io/store/index_file.hpp"
#include "io/store/joint_file.hpp"
#include "pipeline/dataset/copy_units.hpp"
#include "pipeline/dataset/dataset.hpp"
#include "pipeline/dataset/distributed_sample.hpp"
#include "pipeline/ingest/copy_search.hpp"
#include "pipeline/ingest/reading_list.hpp"
#include "pipeline/options/config.hpp"
#include "pipeline/runtime/node_arrays.hpp"
#include "tests/distributed/ranks.hpp"
#include "tests/unit/support.hpp"

namespace imk {
namespace {

class Rows : public testing::Test {
 protected:
  // Stretches of very uneven sizes, of which the first is empty.
  template <class Row>
  [[nodiscard]] std::vector<Row> own_of(const std::vector<Row>& all) const {
    const auto cut = [&](std::size_t rank) {
      const std::size_t last = job_.world.size() - 1;
      return rank > last ? all.size() : rank < 2 ? 0 : all.size() * (rank - 1) * (rank - 1) / (last * last);
    };
    return {all.data() + cut(job_.world.rank()), all.data() + cut(job_.world.rank() + 1)};
  }

  io::Path shared_path(const std::string& name) {
    return job_.world.broadcast_result([&] { return (folder_ / name).string(); });
  }

  Options options_ = parse_options(default_config(/*sweep=*/false).settings);
  Job job_{*test_world, options_};
  TemporaryFolder folder_;
  Random random_{1};
};

using Numbered = mpi::Keyed<std::size_t>;

TEST_F(Rows, AreSortedStablyIntoAboutEqualShares) {
  std::vector<Numbered> all(20'000);
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = {random_.below(3000), i};
  const auto own = mpi::sample_sort(job_.world, own_of(all), &Numbered::key);
  EXPECT_LT(own.size(), 1.25 * static_cast<double>(all.size()) / static_cast<double>(job_.world.size()));
  EXPECT_EQ(mpi::smallest(job_.world, own_of(all), 1)[0], std::ranges::min(all));
  std::sort(all.begin(), all.end());
  EXPECT_EQ(job_.world.allgather(own), all);
}

TEST_F(Rows, AreFoundByTheirKeys) {
  std::vector<mpi::Keyed<std::string>> table(500);
  std::map<std::uint64_t, std::set<std::string>> values;
  for (auto& [key, value] : table) {
    key = random_.below(400);
    value = std::to_string(random_.next());
    values[key].insert(value);
  }
  const Indices keys = first_indices(100 * (job_.world.rank() + 1));
  const auto found = mpi::look_up(job_.world, own_of(table), keys);
  for (const std::size_t key : keys) {
    EXPECT_EQ(found[key], values.contains(key) ? std::optional(*values[key].begin()) : std::nullopt);
  }
}

TEST_F(Rows, AreJoinedInRankOrder) {
  const Indices all = first_indices(1000);
  const auto reversed =
      allgather_per_node(*test_world, own_of(all), [](std::span<std::size_t> some) { std::ranges::reverse(some); });
  EXPECT_TRUE(std::equal(reversed.rbegin(), reversed.rend(), all.begin(), all.end()));
}

// With few different keys, the first candidates are too few.
TEST_F(Rows, GiveTheSampleThatOneProcessDraws) {
  constexpr std::size_t kImages = 5000, kClasses = 7;
  for (const std::size_t different_keys : {std::size_t{3}, kImages * kImages}) {
    std::vector<int> labels;
    std::vector<std::uint64_t> keys;
    for (std::size_t i = 0; i < kImages; ++i) {
      labels.push_back(static_cast<int>(random_.below(1 + random_.below(kClasses - 1))));
      keys.push_back(random_.below(different_keys));
    }
    for (const std::size_t size : {std::size_t{0}, std::size_t{20}, std::size_t{700}, kImages}) {
      const Sampling how{.size = size, .least_of_class = 6, .seed = size};
      const Indices sample = distributed_sample(job_, Targets(own_of(labels)), kClasses, own_of(keys), how);
      EXPECT_EQ(sample.size(), size);
      EXPECT_EQ(sample, stratified_sample(labels, keys, how));
    }
  }
}

TEST_F(Rows, AreReadFromEachArchiveFrontToBack) {
  io::Entries all;
  for (const std::size_t members : Indices{1, 700, 2, 40, 1}) {
    const std::string file = std::to_string(all.size());
    for (std::size_t i = 0; i < members; ++i)
      all.push_back({.file = file, .offset = members - i, .number = all.size()});
  }
  const io::Entries own = own_of(all);
  const ReadingList list(job_, own, first_indices(own.size()));
  std::ranges::sort(all, {}, [](const io::Entry& entry) { return std::pair(std::stoi(entry.file), entry.offset); });
  EXPECT_TRUE(std::ranges::equal(list.entries({0, list.size()}), all, {}, &io::Entry::number, &io::Entry::number));
}

TEST_F(Rows, MakeOneTextInRankOrder) {
  const io::Path path = shared_path("table.csv");
  std::vector<std::string> lines;
  while (lines.size() < 3000) lines.push_back(std::string(random_.below(5000), 'a') + "\n");
  io::write_joint_text(job_.world, path, "header\n",
                       [&](const auto& add) { std::ranges::for_each(own_of(lines), add); });
  job_.world.barrier();
  EXPECT_TRUE(io::read_text(path) == std::accumulate(lines.begin(), lines.end(), std::string("header\n")));
  job_.world.barrier();
}

// With a few classes, groups, identical copies, and one very long path.
io::Entries drawn_entries(Random& random) {
  io::Entries entries(300);
  for (std::size_t i = 0; i < entries.size(); ++i) {
    entries[i] = {.path = std::string(i == 250 ? 5000 : 1, 'p') + std::to_string(i),
                  .label = std::to_string(random.below(4)),
                  .group = random.below(2) == 0 ? "" : std::to_string(random.below(60)),
                  .content = Random(random.below(900)).next(),
                  .number = i};
  }
  return entries;
}

TEST_F(Rows, MakeTheSameIndexAsOneProcessAndNoticeDamage) {
  const io::Entries all = drawn_entries(random_);
  const io::Path joint = shared_path("joint.h5"), alone = folder_ / "alone.h5";
  io::write_index(job_.world, joint, {.entries = own_of(all), .source = "s"});
  io::write_index(mpi::self(), alone, {.entries = all, .source = "s"});
  std::string bytes = io::read_text(joint);
  EXPECT_TRUE(bytes == io::read_text(alone));
  EXPECT_TRUE(pack(job_.world.allgather(io::read_index(job_.world, joint).value().entries)) == pack(all));

  bytes[bytes.find("p299")] = 'q';
  if (job_.world.is_root()) io::write_text(joint, bytes);
  job_.world.barrier();
  EXPECT_FALSE(io::read_index(job_.world, joint).has_value());
}

TEST_F(Rows, KeepGroupsAndCopiesInOneFold) {
  const io::Entries all = drawn_entries(random_);
  Dataset dataset = make_dataset(job_, own_of(all), options_);
  join_copies(job_, inputs_of(job_, io::rebalance(job_.world, own_of(all)), dataset), NearCopies(), options_, dataset);
  EXPECT_TRUE(dataset.size() == all.size() && std::ranges::is_sorted(dataset.contents));
  std::vector<std::uint64_t> units(dataset.contents.begin(), dataset.contents.end());
  for (std::size_t pass = 0; pass < 30; ++pass) {
    for (std::size_t i = 0; i < all.size() * all.size(); ++i) {
      const io::Entry &a = all[dataset.entries[i / all.size()]], &b = all[dataset.entries[i % all.size()]];
      if (a.content != b.content && (a.group.empty() || a.group != b.group)) continue;
      units[i / all.size()] = std::min(units[i / all.size()], units[i % all.size()]);
    }
  }
  EXPECT_TRUE(std::ranges::equal(dataset.units, units));
  EXPECT_TRUE(
      std::ranges::equal(dataset.folds, stratified_folds(dataset.labels, units, options_.folds, options_.seed)));
  for (std::size_t i = 0; i < dataset.size(); ++i) {
    EXPECT_EQ(dataset.text_of(dataset.labels.of(i)), all[dataset.entries[i]].label);
    EXPECT_TRUE(std::ranges::binary_search(dataset.fold(dataset.folds[i]), i));
  }
}

}  // namespace
}  // namespace imk
