#include <gtest/gtest.h>

#include "pipeline/options/baseline.hpp"
#include "pipeline/options/table.hpp"

namespace imk {
namespace {

Settings baseline() {
  Settings settings;
  for (const OptionSpec& spec : option_table()) settings[spec.name] = baseline_value(spec.name);
  return settings;
}

TEST(Keys, NameEveryValueButTheBaselineWhateverTheDefaultIs) {
  for (const OptionSpec& spec : option_table()) {
    if (spec.stage == Stage::kJob || spec.name == "network") continue;
    const std::uint64_t plain = Options{baseline()}.key(spec.stage).value();
    for (const std::string& value : {spec.fallback, std::string("other")}) {
      Options options{baseline()};
      options.settings[spec.name] = value;
      EXPECT_EQ(options.key(spec.stage).value() == plain, value == baseline_value(spec.name)) << spec.name;
    }
  }
}

TEST(Keys, ChangeWithEachRevisionAfterTheFirst) {
  const io::Key key = io::Key().with("images");
  EXPECT_EQ(key.at_revision("sift", 1).value(), key.value());
  EXPECT_NE(key.at_revision("sift", 2).value(), key.value());
  EXPECT_NE(key.at_revision("sift", 3).value(), key.at_revision("sift", 2).value());
}

}  // namespace
}  // namespace imk
