#include <cmath>
#include <fstream>

#include "io/error.hpp"
#include "io/store/shard.hpp"
#include "pipeline/options/config.hpp"
#include "tests/unit/support.hpp"

namespace imk {
namespace {

TEST(Shard, NoDamageIsEverReadAsData) {
  const TemporaryFolder folder;
  const io::Shard empty{.features = {{"plain", {2}}, {"bytes", {2, io::Packing::kSteps, 0.25}}}};
  io::Shard shard{{11}, {0}, {"why"}, empty.features};
  for (auto& features : shard.features)
    features.append(std::vector{0.5F, -1.0F}, /*steps=*/{}, std::vector{0.1F, 0.2F});
  io::write_shard(folder / "shard.h5", shard);
  const auto bytes_of = [](const io::Shard& s) {
    Bytes bytes = pack(s.contents);
    pack_onto(bytes, s.reasons);
    for (const auto& f : s.features) {
      std::apply([&](const auto&... part) { (pack_onto(bytes, part), ...); },
                 std::tie(f.descriptors.bytes, f.positions.bytes, f.offsets));
    }
    return bytes;
  };
  EXPECT_EQ(io::read_shard(folder / "shard.h5", empty).features[1].descriptors.bytes,
            pack(std::array<std::int8_t, 2>{2, -4}));
  const std::string sound = io::read_text(folder / "shard.h5");
  std::size_t refused = 0;
  for (std::size_t at = 0; at < sound.size(); at += 7) {
    std::string damaged = at % 5 == 0 ? sound.substr(0, at) : sound;
    if (at < damaged.size()) damaged[at] = static_cast<char>(~damaged[at]);
    const io::Path path = folder / (std::to_string(at) + ".h5");
    std::ofstream(path, std::ios::binary) << damaged;
    try {
      ASSERT_EQ(bytes_of(io::read_shard(path, empty)), bytes_of(shard)) << "byte " << at;
    } catch (const io::DamagedFile&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, sound.size() / 7 / 3);
}

TEST(Config, SurvivesItsOwnFile) {
  Config config = default_config(false);
  config.corpus = {R"(/a "b"\c/猫)"};
  config.apply({{"preset", "paper"}, {"cost", "30.0, INF"}, {"label-column", "007"}, {"centers", "9:sift=12"}}, "");
  const Config stored = parse_config(to_toml(config), "config.toml");
  EXPECT_EQ(stored.corpus, config.corpus);
  EXPECT_EQ(stored.settings, config.settings);
  const Options options = parse_options(stored.settings);
  EXPECT_EQ(options.costs, (std::vector{30.0, HUGE_VAL}));
  EXPECT_EQ(options.centers.of("sift"), 12);
  EXPECT_EQ(options.centers.of("jets"), 9);
  EXPECT_EQ(options.centers_from, CentersFrom::kOneVsRest);
}

}  // namespace
}  // namespace imk
