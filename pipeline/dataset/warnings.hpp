#pragma once

#include "pipeline/dataset/dataset.hpp"

// Warnings about a corpus that imk can still run. The functions that take a Job are collective.
namespace imk {

// Throws InputError if two classes differ only in capitals. `where` names the files in which they can be mended.
void refuse_other_capitals(const std::vector<std::string>& classes, const std::string& where);

// From the listing alone: labels that look alike, or that look like no classes at all. With --with-unlabelled, where
// people add labels round by round, other capitals are refused.
std::vector<std::string> label_warnings(const Job& job, const io::Entries& entries, const Options& options);

// After extraction: copies under two labels, copies or groups across given folds, images without points, and the like.
std::vector<std::string> dataset_warnings(const Job& job, const io::Entries& entries, const Dataset& dataset,
                                          std::size_t without_points, const Options& options);

// Warns of images without descriptors. Empty if they are at most a tenth of the images.
std::string no_points_warning(std::size_t without_points, std::size_t images);

}  // namespace imk
