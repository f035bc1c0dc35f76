#pragma once

#include "pipeline/archive/archive.hpp"

// What 'imk count' reads beside the shards. Both functions are collective, and give a text for each of this rank's
// examples.
namespace imk {

// The label that the audit's sheet gives each example, or an empty string. Throws InputError if a row names no example.
std::vector<std::string> audit_labels(const Archive& archive, const io::Path& sheet, const Options& options);

// Each example's value in `column`. The run folder has those of its own --report-by. For another column, the corpus is
// listed again. Without a column, all examples are one sample.
std::vector<std::string> sample_names(const Archive& archive, const std::vector<std::string>& corpus,
                                      const Options& options, const std::string& column);

}  // namespace imk
