#include "pipeline/options/options.hpp"

#include <algorithm>
#include <cmath>

#include "io/error.hpp"
#include "io/text.hpp"
#include "pipeline/options/baseline.hpp"
#include "pipeline/options/table.hpp"

namespace imk {
namespace {

constexpr std::array kSwept{"kernel", "centers-from", "centers", "neighbors"};

constexpr std::size_t kMostSettings = 1000, kMostGridPoints = 10'000;

void check_combination(const Options& options) {
  const NetworkSettings& network = options.network;
  const bool network_given =
      !options.network_file.empty() || !network.outputs.empty() || !network.mean.empty() || !network.deviation.empty();
  if (network_given && !options.uses_network()) {
    throw io::InputError(
        "the --network options would be ignored, since --features is {}; use --preset network, or add network to "
        "--features",
        options.settings.at("features"));
  }
  if (options.balance && options.several_labels()) {
    throw io::InputError(
        "--balance is for one label an image; drop it, since --multi-label fits each label's threshold");
  }
  if (options.sigmas.size() * options.costs.size() > kMostGridPoints) {
    throw io::InputError("--sigma and --cost make more than {} pairs to try; shorten those lists", kMostGridPoints);
  }
  if (options.kernel.kind == KernelKind::kMatching && std::isinf(options.costs.back())) {
    throw io::InputError(
        "--cost inf needs a positive definite kernel, and the Matching kernel is indefinite; give "
        "a finite --cost or --kernel im");
  }
}

}  // namespace

bool Options::uses_network() const { return std::find(features.begin(), features.end(), "network") != features.end(); }

io::Key Options::key(Stage stage) const {
  io::Key key;
  for (const OptionSpec& spec : option_table()) {
    const std::string& value = settings.at(spec.name);
    if (spec.name == "network") continue;  // its bytes enter the keys instead
    if (spec.stage == stage && value != baseline_value(spec.name)) key = key.with(spec.name, value);
  }
  return key.at_revision("stage", revision_of(stage));
}

io::Key Options::method_key() const {
  return key(Stage::kExtract).with(key(Stage::kCluster), key(Stage::kSelect), key(Stage::kTune), key(Stage::kSolve));
}

std::size_t center_set_count(const Options& options, std::size_t classes) {
  const bool own = options.kernel.kind == KernelKind::kIntermediate && options.centers_from == CentersFrom::kOneVsRest;
  return own ? classes : 1;
}

Options parse_options(const Settings& settings) {
  Options options{.settings = settings};
  for (const OptionSpec& spec : option_table()) {
    const std::string& text = options.settings.try_emplace(spec.name, spec.fallback).first->second;
    try {
      spec.parse(options, text);
    } catch (const std::invalid_argument& expected) {
      const bool list =
          text.find(',') != std::string::npos && std::find(kSwept.begin(), kSwept.end(), spec.name) != kSwept.end();
      throw io::InputError("--{} '{}': expected {}{}", spec.name, io::abridged(text), expected.what(),
                           list ? "; only 'imk sweep' takes a list here" : "");
    }
  }
  if (options.kernel.local != LocalKernel::kGaussian) options.sigmas = {1};
  check_combination(options);
  return options;
}

std::vector<Options> expand_sweep(const Settings& settings) {
  std::vector<Settings> combinations{settings};
  for (const char* name : kSwept) {
    std::vector<Settings> longer;
    for (Settings combination : combinations) {
      for (const std::string& value : io::split(settings.at(name), ',')) {
        combination[name] = value;
        if (std::find(longer.begin(), longer.end(), combination) == longer.end()) longer.push_back(combination);
        if (longer.size() > kMostSettings) {
          throw io::InputError("a sweep takes at most {} settings; shorten its lists, or make several sweeps",
                               kMostSettings);
        }
        if (name != kSwept[0] && combination["kernel"] == "matching") break;
      }
    }
    combinations = longer;
  }
  std::vector<Options> all;
  all.reserve(combinations.size());
  for (const Settings& combination : combinations) all.push_back(parse_options(combination));
  return all;
}

}  // namespace imk
