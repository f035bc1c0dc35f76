#pragma once

#include <string>
#include <string_view>

namespace imk::io {

// Names an unsupported format by a file's first bytes, for messages: "a NumPy array", "GIF" and so on. Empty if
// unknown.
std::string foreign_format(std::string_view bytes);

}  // namespace imk::io
