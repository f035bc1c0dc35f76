#pragma once

#include "pipeline/results/fit_result.hpp"

namespace imk {

// Throws InputError if the run has more than one kernel, or its Gram matrix would not fit in memory.
void require_exportable(const Workspace& workspace, const Options& options);

// The two exports are collective. They write one fold, for checking and for other tools, with the images in the
// corpus's order. The fit must have its decisions and its full Gram matrix.

void export_hdf5(const FitResult& fit, const io::Path& path);
// `path` gets the training images in svm-train's precomputed format, and `path`.test the held-out ones.
void export_libsvm(const FitResult& fit, const io::Path& path);
inline io::Path held_out_file_of(const io::Path& libsvm_file) { return libsvm_file.string() + ".test"; }

}  // namespace imk
