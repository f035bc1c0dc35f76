#include "pipeline/options/options.hpp"

#include <algorithm>
#include <cmath>

#include "io/error.hpp"
#include "io/text/text.hpp"
#include "pipeline/options/baseline.hpp"
#include "pipeline/options/table.hpp"

namespace imk {
namespace {

// The options for which a sweep takes lists. "kernel" must precede the options that only the IM kernel has.
struct SweptOption {
  std::string_view name;
  char separator = ',';
  bool about_centers = false;
};
constexpr std::array kSwept{
    SweptOption{.name = "features", .separator = '/'},  // a comma sums kernels
    SweptOption{.name = "position-weight"},
    SweptOption{.name = "kernel"},
    SweptOption{.name = "centers-from", .about_centers = true},
    SweptOption{.name = "centers", .about_centers = true},
    SweptOption{.name = "neighbors", .about_centers = true},
};

constexpr std::size_t kMostSettings = 1000, kMostGridPoints = 10'000;

void check_network_is_used(const Options& options) {
  const NetworkSettings& network = options.network;
  const bool network_given =
      !options.network_file.empty() || !network.outputs.empty() || !network.mean.empty() || !network.deviation.empty();
  if (network_given && !options.uses_network()) {
    throw io::InputError(
        "the --network options would be ignored, since --features is {}; use --preset network, or add network to "
        "--features",
        options.settings.at("features"));
  }
}

void check_combination(const Options& options) {
  if (options.balance && options.several_labels()) {
    throw io::InputError(
        "--balance is for one label an image; drop it, since --multi-label fits each label's threshold");
  }
  if (options.positive.empty() && options.settings.at("sensitivity") != find_option("sensitivity")->fallback) {
    throw io::InputError("--sensitivity is a share of some classes; name those with --positive");
  }
  const std::size_t stored = options.network.cell_components, wanted = options.components.of("network");
  if (options.uses_network() && stored > 0 && wanted > stored) {
    throw io::InputError(
        "--components {0} is more than the {1} that shards hold of a network's cells; add --cell-components {0}",
        wanted, stored);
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

Options parse_setting(const Settings& settings) {
  Options options{.settings = settings};
  for (const OptionSpec& spec : option_table()) {
    const std::string& text = options.settings.try_emplace(spec.name, spec.fallback).first->second;
    try {
      spec.parse(options, text);
    } catch (const std::invalid_argument& expected) {
      const bool list = std::ranges::any_of(kSwept, [&](const SweptOption& swept) {
        return swept.name == spec.name && text.find(swept.separator) != std::string::npos;
      });
      throw io::InputError("--{} '{}': expected {}{}", spec.name, io::abridged(text), expected.what(),
                           list ? "; only 'imk sweep' takes a list here" : "");
    }
  }
  if (options.kernel.local != LocalKernel::kGaussian) options.sigmas = {1};
  check_combination(options);
  return options;
}

}  // namespace

bool Options::uses_network() const { return std::find(features.begin(), features.end(), "network") != features.end(); }

io::Key Options::key(Stage stage) const {
  io::Key key;
  for (const OptionSpec& spec : option_table()) {
    const std::string& value = settings.at(spec.name);
    if (spec.name == "network") continue;  // keys hash the network's bytes instead of its path
    if (spec.stage == stage && value != baseline_value(spec.name)) key = key.with(spec.name, value);
  }
  return key.at_revision("stage", revision_of(stage));
}

io::Key Options::method_key() const {
  return key(Stage::kExtract).with(key(Stage::kCluster), key(Stage::kSelect), key(Stage::kTune), key(Stage::kSolve));
}

std::vector<std::string> features_with_variants(const Options& options) {
  const bool plain = options.centers_from == CentersFrom::kPooled || options.centers_from == CentersFrom::kUniform;
  if (options.kernel.kind != KernelKind::kIntermediate || !plain) return {};
  std::vector<std::string> names = options.also_discriminative;
  std::erase_if(names, [&](const std::string& name) {
    return name != kImported && std::ranges::count(options.features, name) == 0;
  });
  return names;
}

bool searches_centers(const Options& options) {
  if (options.kernel.kind != KernelKind::kIntermediate) return false;
  return options.centers_from == CentersFrom::kDiscriminative || !features_with_variants(options).empty();
}

std::size_t center_set_count(const Options& options, std::size_t classes) {
  const bool per_class =
      options.kernel.kind == KernelKind::kIntermediate && options.centers_from == CentersFrom::kOneVsRest;
  return per_class ? classes : 1;
}

Options parse_options(const Settings& settings) {
  Options options = parse_setting(settings);
  check_network_is_used(options);
  return options;
}

std::vector<Options> expand_sweep(const Settings& settings) {
  std::vector<Settings> combinations{settings};
  for (const SweptOption& swept : kSwept) {
    const std::string name(swept.name);
    std::vector<Settings> longer;
    for (Settings combination : combinations) {
      for (const std::string& value : io::split(settings.at(name), swept.separator)) {
        combination[name] = value;
        if (std::find(longer.begin(), longer.end(), combination) == longer.end()) longer.push_back(combination);
        if (longer.size() > kMostSettings) {
          throw io::InputError("a sweep takes at most {} settings; shorten its lists, or make several sweeps",
                               kMostSettings);
        }
        if (swept.about_centers && combination["kernel"] == "matching") break;
      }
    }
    combinations = longer;
  }
  std::vector<Options> all;
  all.reserve(combinations.size());
  for (const Settings& combination : combinations) all.push_back(parse_setting(combination));
  check_network_is_used(with_all_features(all));
  return all;
}

Options with_all_features(const std::vector<Options>& settings) {
  Options all = settings.front();
  for (const Options& setting : settings) {
    for (const std::string& name : setting.features) {
      if (std::ranges::count(all.features, name) == 0) all.features.push_back(name);
    }
  }
  if (all.features != settings.front().features) all.settings["features"] = io::join(all.features, ",");
  return all;
}

}  // namespace imk
