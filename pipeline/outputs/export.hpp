#pragma once

#include "pipeline/training/fit.hpp"

// One fold's arrays, for checking and for other tools. Images are in corpus order. Both are collective.
namespace imk {

void export_hdf5(Fit& fit, const io::Path& path);
// `path` gets the training images in svm-train's precomputed format, and `path`.test the held-out ones.
void export_libsvm(Fit& fit, const io::Path& path);
inline io::Path held_out_file_of(const io::Path& libsvm_file) { return libsvm_file.string() + ".test"; }

}  // namespace imk
