#pragma once

#include <string>

#include "io/run_folder/run_directory.hpp"

namespace imk {

// What 'imk status' prints: the state of a run, and what each stage has stored.
std::string run_status_text(const io::RunDirectory& run);

}  // namespace imk
