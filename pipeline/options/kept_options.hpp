#pragma once

#include "io/run_folder/run_directory.hpp"
#include "pipeline/options/config.hpp"

// A run folder keeps the options that a command does not give. A preset or a config file starts afresh.
namespace imk {

// What one command says about options.
struct OptionChanges {
  std::string config_file;
  Settings flags;

  [[nodiscard]] bool start_afresh() const { return !config_file.empty() || flags.contains("preset"); }
  // `config`, then the file, then the flags.
  [[nodiscard]] Config over(Config config) const;
};

// For a command that names a corpus, in a folder that may be new. The result has no corpus.
Config config_for_corpus(const io::RunDirectory& run, bool sweep, const OptionChanges& changes);
// For a stage of an existing run. Its corpus stays, with the options that read it, even where the rest start afresh.
Config config_for_stage(const io::RunDirectory& run, const OptionChanges& changes);

// The options that can change results, and in which `config` differs from what the folder has stored.
std::set<std::string> changed_method_options(const io::RunDirectory& run, const Config& config);

// As they would be typed: "--centers 512 --no-report".
std::vector<std::string> as_words(const Settings& settings);
std::string as_flags(const Settings& settings);

}  // namespace imk
