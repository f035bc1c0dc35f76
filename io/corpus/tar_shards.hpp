#pragma once

#include "io/corpus/entry.hpp"

namespace imk::io {

// The images inside `tars`, labelled by their .cls twins or their folders, and sorted by path.
Entries list_tar_shards(const Entries& tars, const Spread& spread, const Notify& notify);
// Lookup::kTar.
Entries list_tar(const Entry& tar);

}  // namespace imk::io
