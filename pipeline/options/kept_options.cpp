#include "pipeline/options/kept_options.hpp"

#include <algorithm>

#include "io/error.hpp"
#include "io/text.hpp"
#include "pipeline/options/baseline.hpp"
#include "pipeline/options/table.hpp"

namespace imk {
namespace {

// All of a folder's settings, of which those count as given that its preset does not explain.
Config stored_config(const io::RunDirectory& run) {
  const Config file = read_config(run.config());
  Config whole = default_config(file.sweep);
  whole.apply(file.settings, run.root());
  whole.corpus = file.corpus;

  Config plain = default_config(file.sweep);
  plain.apply({{"preset", whole.settings.at("preset")}, {"image-size", whole.settings.at("image-size")}}, "");
  // The size is only left open where features were chosen by hand.
  if (plain.awaits_image_size() || plain.settings.at("features") != whole.settings.at("features")) {
    plain.apply({{"features", whole.settings.at("features")}}, "");
  }
  whole.given = plain.given;
  for (const auto& [name, value] : whole.settings) {
    if (plain.settings.at(name) != value) whole.given[name] = value;
  }
  return whole;
}

// Those defaults of the release that made the folder which it still has.
Settings release_defaults(const io::RunDirectory& run, const Config& stored) {
  Settings defaults = options_added_after(run.format_version());
  defaults.erase("image-size");
  std::erase_if(defaults, [&](const auto& setting) { return stored.settings.at(setting.first) != setting.second; });
  return defaults;
}

bool extract_alike(const Config& first, const Config& second) {
  return std::ranges::all_of(option_table(), [&](const OptionSpec& spec) {
    return spec.stage != Stage::kExtract || first.settings.at(spec.name) == second.settings.at(spec.name);
  });
}

Config changed(const io::RunDirectory& run, const Config& stored, bool sweep, const OptionChanges& changes,
               bool keeps_corpus) {
  const Settings typed = changes.over(default_config(sweep)).given;
  Settings of_release = release_defaults(run, stored);
  const bool without_network = typed.contains("features") && typed.at("features").find("network") == std::string::npos;
  Settings kept = stored.given;
  std::erase_if(kept, [&](const auto& setting) {
    const std::string& name = setting.first;
    if (typed.contains(name) || (without_network && name.starts_with("network"))) return true;
    const bool about_corpus = find_option(name)->stage <= Stage::kDataset;
    const bool lasts = name == "image-size" || (keeps_corpus && about_corpus);
    return of_release.contains(name) || (changes.start_afresh() && !lasts);
  });
  Config config = default_config(sweep);
  config.apply(kept, "");
  config = changes.over(std::move(config));

  // The old defaults stay as long as they save stored work.
  std::erase_if(of_release, [&](const auto& setting) { return typed.contains(setting.first); });
  Config as_released = config;
  as_released.apply(of_release, "");
  if (extract_alike(as_released, stored)) config = as_released;

  for (const auto& [name, value] : stored.given) {
    if (typed.contains(name) || of_release.contains(name) || name == "image-size") continue;
    if (name == "preset" && value == find_option(name)->fallback) continue;
    (config.settings.at(name) == value ? config.kept : config.dropped)[name] = value;
  }
  return config;
}

}  // namespace

Config OptionChanges::over(Config config) const {
  if (!config_file.empty()) config.apply(read_config(config_file).settings, io::Path(config_file).parent_path());
  config.apply(flags, "");
  return config;
}

Config config_for_corpus(const io::RunDirectory& run, bool sweep, const OptionChanges& changes) {
  Config stored = default_config(sweep);
  stored.apply(options_added_after(run.format_version()), "");
  if (!run.exists()) return changes.over(stored);
  run.require_run();
  if (!std::filesystem::exists(run.config())) return changes.over(stored);
  try {
    stored = stored_config(run);
  } catch (const io::InputError& broken) {
    if (changes.start_afresh()) return changes.over(stored);
    throw io::InputError("{}. That file holds the run's options: mend it, or give --preset and all of them again",
                         broken.what());
  }
  return changed(run, stored, sweep, changes, /*keeps_corpus=*/false);
}

Config config_for_stage(const io::RunDirectory& run, const OptionChanges& changes) {
  run.require_run();
  const Config stored = stored_config(run);
  Config config = changed(run, stored, stored.sweep, changes, /*keeps_corpus=*/true);
  config.corpus = stored.corpus;
  return config;
}

std::string as_flags(const Settings& settings) {
  std::vector<std::string> flags;
  for (const auto& [name, value] : settings) {
    const OptionSpec& spec = *find_option(name);
    for (const std::string& own : spec.repeats() ? repeated_values(value) : std::vector{value}) {
      flags.push_back(spec.is_flag() ? "--" + name : fmt::format("--{} {}", name, own));
    }
  }
  return io::join(flags, " ");
}

}  // namespace imk
