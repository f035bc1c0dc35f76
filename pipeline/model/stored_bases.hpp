#pragma once

#include "io/store/stored_file.hpp"
#include "pipeline/model/describer.hpp"

// Bases in a model, or in a run folder's basis.h5, as the members of an HDF5 group.
namespace imk {

void write_bases(io::FileWriter& file, const std::string& group, const Bases& bases);
// Format 4 has at most one basis, that of sets, in the group `of_format_4`.
Bases read_bases(const io::FileReader& file, const std::string& group, const std::string& of_format_4);

}  // namespace imk
