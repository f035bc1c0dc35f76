#include "io/store/shard.hpp"

#include <fstream>

#include "io/corpus/entry_reader.hpp"
#include "io/error.hpp"
#include "tests/unit/support.hpp"

namespace imk {
namespace {

io::Shard layout() {
  return {.features = {{.name = "floats", .dimension = 3}, {.name = "bytes", .dimension = 2, .quantum = 0.5F}}};
}

// Image i has i descriptors, all of whose values are i.
io::Shard shard_of(const Indices& images) {
  io::Shard shard = layout();
  for (const std::size_t image : images) {
    shard.contents.push_back(image);
    shard.statuses.push_back(0);
    shard.reasons.emplace_back();
    for (io::ShardFeatures& features : shard.features) {
      const auto value = static_cast<float>(image);
      features.append(std::vector(image * features.dimension, value), std::vector(image * 2, value));
    }
  }
  return shard;
}

TEST(Shard, SingleImagesAreReadAndCheckedAlone) {
  const TemporaryFolder folder;
  const io::ShardAddresses written = io::write_shard(folder / "s.h5", shard_of({4, 0, 5, 6, 7}));
  io::ShardAddresses addresses;
  const io::Shard head = io::read_shard_head(folder / "s.h5", layout(), addresses);
  ASSERT_EQ(addresses, written);
  std::fstream(folder / "s.h5").seekp(static_cast<std::streamoff>(addresses[1])).put('x');  // in the first image

  const double before = io::bytes_read();
  const io::Shard some = io::read_shard_images(folder / "s.h5", head, addresses, Indices{1, 2, 4});
  constexpr double kRowBytes = 3 * 4 + 2 + 2 * 8;
  EXPECT_EQ(io::bytes_read() - before, (5 + 7) * kRowBytes + 4 * sizeof(std::uint64_t));
  const io::Shard expected = shard_of({0, 5, 7});
  for (std::size_t f = 0; f < expected.features.size(); ++f) {
    EXPECT_EQ(some.features[f].offsets, expected.features[f].offsets);
    EXPECT_EQ(some.features[f].values, expected.features[f].values);
    EXPECT_EQ(some.features[f].steps, expected.features[f].steps);
    EXPECT_EQ(some.features[f].positions, expected.features[f].positions);
  }
  EXPECT_THROW(io::read_shard_images(folder / "s.h5", head, addresses, Indices{0}), io::DamagedFile);
}

TEST(EntryReader, OpensATarOnceForItsMembers) {
  const TemporaryFolder folder;
  io::write_text(folder / "a.tar", "abc");
  io::EntryReader reader;
  EXPECT_EQ(reader.read({.file = folder / "a.tar", .offset = 0, .size = 1})[0], std::byte{'a'});
  std::filesystem::remove(folder / "a.tar");
  EXPECT_EQ(reader.read({.file = folder / "a.tar", .offset = 2, .size = 1})[0], std::byte{'c'});
}

}  // namespace
}  // namespace imk
