#include "pipeline/options/kept_options.hpp"

#include <algorithm>

#include "io/error.hpp"
#include "io/text/text.hpp"
#include "pipeline/options/baseline.hpp"
#include "pipeline/options/table.hpp"

namespace imk {
namespace {

// Reads a run folder's config.toml. A setting counts as given if it differs from the preset's value.
Config stored_config(const io::RunDirectory& run) {
  const Config file = read_config(run.config());
  Config whole = default_config(file.sweep);
  whole.apply(file.settings, run.root());
  whole.corpus = file.corpus;

  Config plain = default_config(file.sweep);
  plain.apply({{"preset", whole.settings.at("preset")}, {"image-size", whole.settings.at("image-size")}}, "");
  // A stored image-size is still "auto" only if the user gave --features.
  if (plain.awaits_image_size() || plain.settings.at("features") != whole.settings.at("features")) {
    plain.apply({{"features", whole.settings.at("features")}}, "");
  }
  whole.given = plain.given;
  for (const auto& [name, value] : whole.settings) {
    if (plain.settings.at(name) != value) whole.given[name] = value;
  }
  return whole;
}

bool extract_alike(const Config& first, const Config& second) {
  return std::ranges::all_of(option_table(), [&](const OptionSpec& spec) {
    return spec.stage != Stage::kExtract || first.settings.at(spec.name) == second.settings.at(spec.name);
  });
}

// Keeps an earlier release's ways of reading pixels and storing descriptors, if that makes the folder's shards
// reusable.
Config with_stored_extraction(const Config& config, const Config& stored, const Settings& typed) {
  Config as_stored = config;
  for (const auto& [name, value] : stored.settings) {
    const bool is_earlier = is_earlier_pixel_rule(name, value) || is_earlier_storage(name, stored.settings);
    if (is_earlier && !typed.contains(name)) as_stored.settings[name] = value;
  }
  return extract_alike(as_stored, stored) ? as_stored : config;
}

// Applies a command's `changes` to the `stored` config, and records which earlier options are kept or dropped.
Config with_changes(const Config& stored, bool sweep, const OptionChanges& changes, bool keeps_corpus) {
  const Settings typed = changes.over(default_config(sweep)).given;
  const bool without_network = typed.contains("features") && typed.at("features").find("network") == std::string::npos;
  Settings earlier = stored.given;
  std::erase_if(earlier, [&](const auto& setting) {
    return typed.contains(setting.first) || is_earlier_pixel_rule(setting.first, setting.second);
  });
  Settings kept = earlier;
  std::erase_if(kept, [&](const auto& setting) {
    const std::string& name = setting.first;
    const bool lasts = name == "image-size" || (keeps_corpus && find_option(name)->stage <= Stage::kDataset);
    return (without_network && name.starts_with("network")) || (changes.start_afresh() && !lasts);
  });

  Config config = default_config(sweep);
  config.apply(kept, "");
  config = with_stored_extraction(changes.over(std::move(config)), stored, typed);
  for (const auto& [name, value] : earlier) {
    const bool says_nothing = name == "image-size" || (name == "preset" && value == find_option(name)->fallback);
    if (!says_nothing) (config.settings.at(name) == value ? config.kept : config.dropped)[name] = value;
  }
  return config;
}

}  // namespace

Config OptionChanges::over(Config config) const {
  if (!config_file.empty()) {
    Config file = read_config(config_file);
    // Another run's config.toml supplies its options, but not its pixel rules.
    std::erase_if(file.settings, [&](const auto& setting) {
      const auto& [name, value] = setting;
      return file.written_by_imk && (name == "pixel-rules" || is_earlier_pixel_rule(name, value));
    });
    config.apply(file.settings, io::Path(config_file).parent_path());
  }
  config.apply(flags, "");
  for (const auto& [name, value] : config.given) {
    if (name != "pixel-rules" && !is_earlier_pixel_rule(name, value)) continue;
    throw io::InputError("--{} {} is gone; drop it. Stored runs and models keep their own rules", name, value);
  }
  return config;
}

Config config_for_corpus(const io::RunDirectory& run, bool sweep, const OptionChanges& changes) {
  io::revalidate(run.root());
  if (run.exists()) run.require_run();
  Config stored = default_config(sweep);
  try {
    if (run.exists() && std::filesystem::exists(run.config())) stored = stored_config(run);
  } catch (const io::InputError& broken) {
    if (!changes.start_afresh()) {
      throw io::InputError("{}. That file holds the run's options: mend it, or give --preset and all of them again",
                           broken.what());
    }
  }
  return with_changes(stored, sweep, changes, /*keeps_corpus=*/false);
}

Config config_for_stage(const io::RunDirectory& run, const OptionChanges& changes) {
  io::revalidate(run.root());
  run.require_run();
  const Config stored = stored_config(run);
  Config config = with_changes(stored, stored.sweep, changes, /*keeps_corpus=*/true);
  config.corpus = stored.corpus;
  return config;
}

std::set<std::string> changed_method_options(const io::RunDirectory& run, const Config& config) {
  std::set<std::string> names;
  for (const auto& [name, value] : stored_config(run).settings) {
    if (find_option(name)->stage != Stage::kJob && config.settings.at(name) != value) names.insert(name);
  }
  return names;
}

std::vector<std::string> as_words(const Settings& settings) {
  std::vector<std::string> words;
  for (const auto& [name, value] : settings) {
    const OptionSpec& spec = *find_option(name);
    for (const std::string& word : spec.repeats() && !value.empty() ? repeated_values(value) : std::vector{value}) {
      const bool is_attached = spec.is_flag() ? word != "true" : word.starts_with('-');
      words.push_back(is_attached ? fmt::format("--{}={}", name, word) : "--" + name);
      if (!is_attached && !spec.is_flag()) words.push_back(word);
    }
  }
  return words;
}

std::string as_flags(const Settings& settings) { return io::join(as_words(settings), " "); }

}  // namespace imk
