#pragma once

#include "io/run_folder/run_directory.hpp"
#include "pipeline/options/config.hpp"

// A run folder keeps its earlier options unless a command overrides them. --preset and --config reset the options.
namespace imk {

// The options on one command line.
struct OptionChanges {
  std::string config_file;
  Settings flags;

  [[nodiscard]] bool start_afresh() const { return !config_file.empty() || flags.contains("preset"); }
  // Applies the config file, and then the flags, to `config`.
  [[nodiscard]] Config over(Config config) const;
};

// For a command that names a corpus, in a folder that may be new. The result has no corpus.
Config config_for_corpus(const io::RunDirectory& run, bool sweep, const OptionChanges& changes);
// For a stage of an existing run. The corpus and the options that read it are kept, even if the other options are
// reset.
Config config_for_stage(const io::RunDirectory& run, const OptionChanges& changes);

// The options that can change results, and whose values in `config` differ from the folder's stored values.
std::set<std::string> changed_method_options(const io::RunDirectory& run, const Config& config);

// The settings as command-line words, and as one string: "--centers 512 --no-report".
std::vector<std::string> as_words(const Settings& settings);
std::string as_flags(const Settings& settings);

}  // namespace imk
