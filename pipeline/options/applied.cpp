#include "pipeline/options/applied.hpp"

#include "io/error.hpp"
#include "pipeline/options/table.hpp"

namespace imk {
namespace {

bool applies(const OptionSpec& spec, const Options& options, const RunTraits& run) {
  const bool has_centers = options.kernel.kind == KernelKind::kIntermediate;
  const bool clusters = has_centers && options.centers_from != CentersFrom::kUniform &&
                        options.centers_from != CentersFrom::kDiscriminative;
  const std::map<std::string, bool> conditions{
      {"preset", true},
      {"image-size", run.has_images},
      {"model-precision", !options.no_model},
      {"folds", run.draws_folds},
      {"range", run.has_deep_images},
      {"network-mean", options.uses_network()},
      {"network-std", options.uses_network()},
      {"cell-components", options.uses_network()},
      {"set-components", !run.has_images},
      {"set-mean", !run.has_images},
      {"position-weight", run.has_images},
      {"centers", has_centers},
      {"centers-from", has_centers},
      {"also-discriminative", !features_with_variants(options).empty() || options.settings.at("preset") == "network"},
      {"fixed-weight", searches_centers(options)},
      {"neighbors", has_centers},
      {"center-components", has_centers},
      {"fuzzifier", clusters},
      {"cluster-iterations", clusters},
      {"degree", options.kernel.local == LocalKernel::kPolynomial},
      {"sigma", options.kernel.local == LocalKernel::kGaussian},
      {"rare-cost", options.costs.front() < options.rare_cost},
      {"tune-by", !options.balance && options.sigmas.size() * options.costs.size() > 1},
      {"landmarks", run.has_landmarks},
      {"sensitivity", !options.positive.empty()},
  };
  if (conditions.contains(spec.name)) return conditions.at(spec.name);
  return spec.stage != Stage::kJob && (run.has_images || spec.stage != Stage::kExtract);
}

}  // namespace

Settings applied_settings(Settings settings, const std::vector<Options>& all, const RunTraits& run) {
  std::erase_if(settings, [&](const auto& setting) {
    const OptionSpec& spec = *find_option(setting.first);
    if (setting.second.empty() || (spec.is_flag() && setting.second == "false")) return true;
    return std::ranges::none_of(all, [&](const Options& options) { return applies(spec, options, run); });
  });
  return settings;
}

Settings ineffective_options(const Config& config, const std::vector<Options>& all, const RunTraits& run) {
  const Settings applied = applied_settings(config.given, all, run);
  Config plain = default_config(config.sweep);
  plain.apply({{"preset", config.settings.at("preset")}}, "");
  Settings idle = config.given;
  std::erase_if(idle, [&](const auto& setting) {
    const auto& [name, value] = setting;
    const bool is_typed = !config.kept.contains(name) && value != plain.settings.at(name);
    return !is_typed || value.empty() || applied.contains(name) || find_option(name)->stage == Stage::kJob;
  });
  if (idle.contains("degree"))
    throw io::InputError("--degree needs --local-kernel polynomial; add that, or drop --degree");
  if (idle.contains("landmarks") && !all[0].solver.empty()) {
    throw io::InputError("--landmarks is for --solver nystrom, and --solver {} has none; drop one of them",
                         all[0].solver);
  }
  return idle;
}

}  // namespace imk
