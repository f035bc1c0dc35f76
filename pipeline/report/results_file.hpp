#pragma once

#include "io/text/json.hpp"
#include "pipeline/evaluation/metrics.hpp"

// results.json. Its confusion matrices have the square of the classes, so they pass through memory a row at a time.
namespace imk {

struct Results {
  io::Json fields;         // null for a file that is missing or damaged; the folds' `confusion` is left empty
  Confusion confusion{0};  // of all folds
};

// Each fold of `fields` has a `confusion` of null, in whose place its matrix goes.
void write_results_file(const io::Path& path, const io::Json& fields, const std::vector<Confusion>& folds);
Results read_results_if_sound(const io::Path& path);
// Throws DamagedFile.
Results read_results(const io::Path& path);

}  // namespace imk
