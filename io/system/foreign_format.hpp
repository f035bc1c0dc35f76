#pragma once

#include <string>
#include <string_view>

namespace imk::io {

// What a file that imk cannot read is, by its first bytes: "a NumPy array", "GIF" and so on. Empty if that is unknown.
std::string foreign_format(std::string_view bytes);

}  // namespace imk::io
