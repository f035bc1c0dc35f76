#pragma once

#include "io/text/json.hpp"
#include "pipeline/evaluation/metrics.hpp"

// Reads and writes results.json. Its confusion matrices have classes² cells, so they are streamed a row at a time.
namespace imk {

struct Results {
  io::Json fields;         // null for a file that is missing or damaged; the folds' `confusion` is left empty
  Confusion confusion{0};  // the sum over the folds
};

// Each fold in `fields` must have a null `confusion`, which is replaced by that fold's matrix.
void write_results_file(const io::Path& path, const io::Json& fields, const std::vector<Confusion>& folds);
Results read_results_if_sound(const io::Path& path);
// Throws DamagedFile.
Results read_results(const io::Path& path);

}  // namespace imk
