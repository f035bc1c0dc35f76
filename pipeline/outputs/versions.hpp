#pragma once

#include <string>

namespace imk {

// "imk 1.2.3", and on a second line the libraries that results depend on.
std::string dependency_versions();

}  // namespace imk
