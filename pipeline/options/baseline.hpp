#pragma once

#include "pipeline/options/options.hpp"

// What the options of stored files mean from release to release. A key names only how options and algorithms differ
// from a baseline that never changes. So a new option leaves stored results valid, while a new default or algorithm
// gets new keys.
namespace imk {

// The value that keys leave out. It is independent of today's default.
const std::string& baseline_value(const std::string& option);
// Raise a stage's revision when it computes something else from the same options. Extractors and solvers have their
// own revisions.
int revision_of(Stage stage);

// Brings the settings of a config or a model of this format version into today's terms.
void upgrade_stored_settings(Settings& settings, int format_version);
// Whether this setting reads pixels as an earlier release did. Only stored shards and models can have such a setting,
// which they need for as long as they are used.
bool is_earlier_pixel_rule(const std::string& option, const std::string& value);

}  // namespace imk
