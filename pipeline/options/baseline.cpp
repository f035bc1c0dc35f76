#include "pipeline/options/baseline.hpp"

namespace imk {
namespace {

// The baseline values, by the format version that added the option. Never edit a value. A new option gets the value
// under which imk behaves as it did without the option.
std::map<int, Settings> make_baseline() {
  const Settings first{
      {"preset", "fast"},
      {"labels", ""},
      {"path-column", ""},
      {"label-column", ""},
      {"group-column", ""},
      {"image-root", ""},
      {"limit", "all"},
      {"min-class-size", "1"},
      {"max-skipped", "0.05"},
      {"folds", "4"},
      {"features", "jets2"},
      {"max-points", "300"},
      {"max-side", "640"},
      {"max-pixels", "120000000"},
      {"kernel", "im"},
      {"components", "auto"},
      {"position-weight", "1"},
      {"centers", "256"},
      {"centers-from", "pooled"},
      {"fuzzifier", "auto"},
      {"cluster-sample", "65536"},
      {"cluster-iterations", "30"},
      {"seed", "0"},
      {"neighbors", "5"},
      {"local-kernel", "gaussian"},
      {"degree", "2"},
      {"raw-kernel", "false"},
      {"sigma", "0.35,0.7,1.4"},
      {"cost", "3,30"},
      {"balance", "false"},
      {"tune-sample", "auto"},
      {"solver", "auto"},
      {"landmarks", "auto"},
      {"threads", "auto"},
      {"memory", "auto"},
      {"checkpoint-seconds", "20"},
      {"no-model", "false"},
      {"no-report", "false"},
  };
  const Settings second{
      {"network", ""},           {"network-outputs", ""}, {"network-mean", "auto"}, {"network-std", "auto"},
      {"model-precision", "32"}, {"bands", "auto"},       {"range", "per-image"},
  };
  const Settings third{{"multi-label", "false"}, {"image-size", "large"}, {"whitening", "0"}};
  const Settings fourth{{"class-level", "auto"},   {"include", ""},         {"exclude", ""},
                        {"pixel-rules", "3"},      {"keep-paths", "false"}, {"also-discriminative", "none"},
                        {"near-copies", "ignore"}, {"report-by", ""},       {"positive", ""},
                        {"sensitivity", "0.95"},   {"bag-column", ""},      {"set-components", "all"},
                        {"set-mean", "false"},     {"tune-by", "accuracy"}};
  const Settings fifth{
      {"split-column", ""},  {"cell-components", "all"},   {"descriptor-bits", "32"}, {"center-components", "all"},
      {"fixed-weight", "0"}, {"with-unlabelled", "false"}, {"device", "cpu"},         {"views", "plain"},
      {"rare-cost", "0"}};
  return {{1, first}, {2, second}, {3, third}, {4, fourth}, {5, fifth}};
}

Settings options_added_after(int format_version) {
  Settings added;
  for (const auto& [version, options] : make_baseline()) {
    if (version > format_version) added.insert(options.begin(), options.end());
  }
  return added;
}

}  // namespace

const std::string& baseline_value(const std::string& option) {
  static const Settings all = options_added_after(0);
  return all.at(option);
}

int revision_of(Stage stage) {
  static const std::map<Stage, int> revisions{
      {Stage::kIndex, 1},  {Stage::kDataset, 1}, {Stage::kExtract, 1}, {Stage::kCluster, 1},
      {Stage::kSelect, 1}, {Stage::kTune, 3},    {Stage::kSolve, 1},
  };
  return revisions.at(stage);
}

void upgrade_stored_settings(Settings& settings, int format_version) {
  settings.merge(options_added_after(format_version));
  settings.erase("weights");
  if (settings.contains("solver") && settings.at("solver") == "working-set") settings["solver"] = "distributed";
}

bool is_earlier_pixel_rule(const std::string& option, const std::string& value) {
  return (option == "pixel-rules" || option == "range") && value == baseline_value(option);
}

bool is_earlier_storage(const std::string& option, const Settings& stored) {
  const auto has_baseline = [&](const std::string& name) { return stored.at(name) == baseline_value(name); };
  if (option == "descriptor-bits" || option == "cell-components") return has_baseline(option);
  // The network preset of format 4 took four times as many jets.
  return option == "max-points" && stored.at(option) == "1200" && stored.at("preset") == "network" &&
         has_baseline("cell-components");
}

}  // namespace imk
