#pragma once

#include <string>

#include "io/run_folder/run_directory.hpp"

namespace imk {

std::string run_status_text(const io::RunDirectory& run);

}  // namespace imk
