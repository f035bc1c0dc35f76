#pragma once

#include <string_view>

#include "io/system/files.hpp"

// Format versions are counted for the whole product. A file carries the one in which its own layout last changed.
namespace imk::io {

constexpr int kNewestFormat = 5;

// What a file of this kind is written with.
int format_version_of(std::string_view kind);

// Refuses what a later release wrote.
void check_format_version(const Path& path, double version);

}  // namespace imk::io
