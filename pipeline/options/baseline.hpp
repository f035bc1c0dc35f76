#pragma once

#include <string>

#include "pipeline/options/options.hpp"

// What keeps a key's meaning from release to release. A key names only how options and algorithms differ from this
// baseline, which never changes. So a new option leaves stored results valid, and a new default or algorithm does not
// load them.
namespace imk {

// The value that keys leave out. It is independent of today's default.
const std::string& baseline_value(const std::string& option);

// The options that files of this format version cannot hold, with the values that such files stand for.
Settings options_added_after(int format_version);

// Raise a stage's revision when it computes something else from the same options. Extractors and solvers have their
// own.
int revision_of(Stage stage);

}  // namespace imk
