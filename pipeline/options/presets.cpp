#include "pipeline/options/presets.hpp"

#include "io/error.hpp"
#include "io/text/text.hpp"
#include "pipeline/options/table.hpp"

namespace imk {

Settings preset_settings(const std::string& preset, bool sweep) {
  std::map<std::string, Settings> presets{
      {"fast", {}},
      {"paper",
       {{"features", "jets"},
        {"centers", "80"},
        {"centers-from", "one-vs-rest"},
        {"cluster-sample", "all"},
        {"cluster-iterations", "300"},
        {"neighbors", "1"},
        {"position-weight", "0"}}},
      {"accurate",
       {{"features", "opponent-jets,dense-sift"},
        {"max-points", "1200:dense-sift=3000"},
        {"centers", "1024"},
        {"cluster-iterations", "5"},
        {"neighbors", "3:dense-sift=10"},
        {"position-weight", "1:dense-sift=1.5"},
        {"whitening", "0:dense-sift=0.5"},
        {"sigma", "0.5,1"},
        {"cost", "30"}}},
      {"network",
       {{"features", "network,opponent-jets"},
        {"max-points", "1200:opponent-jets=300"},
        {"centers", "64:opponent-jets=256:discriminative=96"},
        {"also-discriminative", "network"},
        {"cluster-sample", "16384"},
        {"cluster-iterations", "5"},
        {"neighbors", "5:opponent-jets=3:discriminative=2"},
        {"center-components", "32:discriminative=24"},
        {"position-weight", "0.5:opponent-jets=1:discriminative=0"},
        {"whitening", "0:network=0.5"},
        {"sigma", "0.5,1,2"},
        {"fixed-weight", "0.5"},
        {"cost", "30"}}},
      {"sets",
       {{"set-components", "256"},
        {"set-mean", "true"},
        {"components", "128"},
        {"centers", "64"},
        {"also-discriminative", "imported"},
        {"cluster-sample", "32768"},
        {"cluster-iterations", "5"},
        {"neighbors", "5:discriminative=2"},
        {"sigma", "0.5,1,2"},
        {"cost", "0.3,1,3,10,30"},
        {"rare-cost", "3"},
        {"tune-by", "loss"}}},
  };
  if (!presets.contains(preset)) {
    throw io::InputError("--preset '{}': expected one of {}", preset,
                         io::join({kPresets.begin(), kPresets.end()}, ", "));
  }
  if (sweep) {
    presets["paper"]["centers"] = "2,5,10,20,40,80";
    presets["paper"].insert(
        {{"kernel", "im,matching"}, {"sigma", "0.125,0.25,0.5,1,2,4,8"}, {"cost", "1,10,100,1000,10000"}});
  }
  Settings settings = presets[preset];
  for (const auto& other : presets) {
    for (const auto& setting : other.second) settings.try_emplace(setting.first, find_option(setting.first)->fallback);
  }
  return settings;
}

Settings settings_for_small_images(const std::string& preset) {
  if (preset == "fast") {
    return {{"features", "upright-jets"}, {"max-points", "500"}, {"neighbors", "15"}, {"cluster-iterations", "10"}};
  }
  if (preset != "accurate") return {};
  return {{"features", "dense-jets,dense-sift"},
          {"max-points", "1100"},
          {"centers", "384"},
          {"neighbors", "15:dense-sift=7"},
          {"position-weight", "0.5:dense-sift=1.5"}};
}

}  // namespace imk
