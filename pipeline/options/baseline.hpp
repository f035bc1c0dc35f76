#pragma once

#include "pipeline/options/options.hpp"

// Keeps the meaning of stored options stable across releases. A key hashes only the options and algorithms that differ
// from a baseline, which never changes. So a new option leaves stored results valid, while a new default or algorithm
// gives new keys.
namespace imk {

// The value of the option that keys omit. It is independent of the current default.
const std::string& baseline_value(const std::string& option);
// Raise a stage's revision when the stage computes different results from the same options. Extractors and solvers have
// separate revisions.
int revision_of(Stage stage);

// Converts the settings of a config or a model of this format version to the current options.
void upgrade_stored_settings(Settings& settings, int format_version);
// Whether this setting reads pixels as an earlier release did. Users cannot give such a setting, but stored shards and
// models that have one must keep it.
bool is_earlier_pixel_rule(const std::string& option, const std::string& value);

// Whether the `stored` value of this option makes the larger shards that earlier releases made by default.
bool is_earlier_storage(const std::string& option, const Settings& stored);

}  // namespace imk
