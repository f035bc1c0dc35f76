#pragma once

#include <string_view>

#include "io/system/files.hpp"

// All kinds of files share one sequence of format versions. A file states the version in which the layout of its kind
// last changed.
namespace imk::io {

constexpr int kNewestFormat = 5;

// The version that this release writes into files of this kind.
int format_version_of(std::string_view kind);

// Throws InputError for a file from a later release.
void check_format_version(const Path& path, double version);

}  // namespace imk::io
