#pragma once

#include "pipeline/stages/fitting/encoder.hpp"
#include "pipeline/stages/fitting/sampling.hpp"
#include "pipeline/stages/runtime/journal.hpp"

namespace imk {

// How many center sets a fit has: one, or one for each class.
std::size_t center_set_count(const Options& options, std::size_t classes);

// What the options make of one feature type before it is clustered.
struct NormalizationOptions {
  NormalizationOptions(const Options& options, const FeatureType& type);

  [[nodiscard]] std::size_t dimension() const { return components + (position_weight > 0 ? 2 : 0); }

  std::size_t components;
  double position_weight;
};

// The cluster stage of one fit: normalization and centers from its training images. All methods are collective.
class Clustering {
 public:
  Clustering(const Workspace& workspace, const Options& options, const Indices& train, Journal& journal);

  // `key` names the result, for checkpoints.
  CenterSet fit(std::size_t set, const io::Key& key);

 private:
  std::vector<SpreadRows> normalized(std::vector<SpreadRows> raw) const;
  void add_uniform_centers(CenterSet& set);
  void add_clusters(const SpreadRows& rows, std::size_t feature, std::size_t count, const io::Key& key, Vocabulary& to);

  const Workspace& workspace_;
  const Options& options_;
  const Indices& train_;
  Journal& journal_;
  const std::vector<FeatureType>& types_;
  CenterSet blank_;  // normalizations without centers
  std::vector<SpreadRows> pooled_;
  bool warned_ = false;
};

}  // namespace imk
