#pragma once

#include "pipeline/model/describer.hpp"
#include "pipeline/options/config.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

// What a run folder says of the features that it holds.
struct StoredFeatures {
  std::size_t bands = 0;        // that an earlier job found, or 0
  bool from_a_release = false;  // they then stay in use, whatever is wrong with their network
};
// A folder keeps an earlier release's rules for pixels for as long as it keeps that release's features.
inline StoredFeatures stored_features(const Config& config) {
  return {.from_a_release = config.kept.contains("pixel-rules")};
}

// Collective. The describer for a corpus, of which each rank gives its own entries. The first rank reads the network,
// if there is one, and keeps it in `network`. Throws InputError if it cannot be used, or cannot be right.
Describer make_describer(Job& job, const Options& options, const io::Entries& entries, const StoredFeatures& stored,
                         NetworkFiles& network);

}  // namespace imk
