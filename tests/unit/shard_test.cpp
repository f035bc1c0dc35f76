#include "io/store/shard.hpp"

#include <fstream>

#include "io/corpus/entry_reader.hpp"
#include "io/error.hpp"
#include "tests/unit/support.hpp"

namespace imk {
namespace {

io::Shard layout() {
  using enum io::Packing;
  return {.features = {{.name = "floats", .descriptors = {.columns = 3}},
                       {.name = "bytes", .descriptors = {.columns = 2, .packing = kSteps, .quantum = 0.5F}},
                       {.name = "halves",
                        .descriptors = {.columns = 3, .packing = kFloat16},
                        .positions = {.columns = 2, .packing = kFloat16}},
                       {.name = "levels",
                        .descriptors = {.columns = 3, .packing = kLevels, .deviations = {1, 2, 3}},
                        .grid = {0.25F, -0.25F}}}};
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
      features.append(std::vector(image * features.descriptors.columns, value), /*steps=*/{},
                      std::vector(image * 2, value));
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
  constexpr double kRowBytes = (3 * 4 + 8) + (2 + 8) + (3 * 2 + 4) + 2;
  EXPECT_EQ(io::bytes_read() - before, (5 + 7) * kRowBytes + 4 * sizeof(std::uint64_t));
  const io::Shard expected = shard_of({0, 5, 7});
  for (std::size_t f = 0; f < expected.features.size(); ++f) {
    EXPECT_EQ(some.features[f].offsets, expected.features[f].offsets);
    EXPECT_EQ(some.features[f].descriptors.bytes, expected.features[f].descriptors.bytes);
    EXPECT_EQ(some.features[f].positions.bytes, expected.features[f].positions.bytes);
  }
  EXPECT_THROW(io::read_shard_images(folder / "s.h5", head, addresses, Indices{0}), io::DamagedFile);
}

std::vector<float> after_packing(io::PackedRows rows, std::vector<float> values) {
  rows.append(std::vector<float>(rows.columns));  // so that the rows under test are not the first
  rows.append(values);
  rows.unpack(/*first=*/1, values.size() / rows.columns, values.data());
  return values;
}

TEST(PackedRows, FourBitsTakeTheNearestLevelOfEachColumn) {
  const io::PackedRows rows{.columns = 3, .packing = io::Packing::kLevels, .deviations = {1, 2, 0.5F}};
  EXPECT_EQ(rows.layout().bytes(), 2);
  EXPECT_EQ(after_packing(rows, {0.2F, -2, 100, -100, 0.6F, 1.3F}),
            (std::vector{0.14F, 2 * -1.06F, 0.5F * 3.75F, -3.75F, 2 * 0.42F, 0.5F * 2.62F}));
}

TEST(PackedRows, SixteenBitsKeepElevenBinaryDigits) {
  const io::PackedRows rows{.columns = 2, .packing = io::Packing::kFloat16};
  EXPECT_EQ(after_packing(rows, {2047, 2049.5F, -0.375F, 1 + 0x1p-12F}), (std::vector<float>{2047, 2050, -0.375F, 1}));
}

TEST(Shard, AGridRepeatsThroughTheMembersOfABag) {
  const io::ShardFeatures features{.grid = {1, 2, 3, 4, 5, 6}};
  std::vector<float> positions(6);
  features.unpack_positions(/*first=*/5, /*count=*/3, positions.data());
  EXPECT_EQ(positions, (std::vector<float>{5, 6, 1, 2, 3, 4}));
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
