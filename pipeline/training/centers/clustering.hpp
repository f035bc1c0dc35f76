#pragma once

#include "pipeline/cluster/distinct_centers.hpp"
#include "pipeline/costs/workload.hpp"
#include "pipeline/model/encoder.hpp"
#include "pipeline/runtime/journal.hpp"
#include "pipeline/shards/descriptor_sample.hpp"

namespace imk {

// The cluster stage of one fit: normalization and centers from its training images. All methods are collective.
class Clustering {
 public:
  Clustering(const Workspace& workspace, const Options& options, Images train, Journal& journal);

  // Fits one center set. A type with discriminative centers gets only its normalization here.
  // `key` identifies the result, for checkpoints.
  CenterSet fit(std::size_t set, const io::Key& key);

 private:
  std::vector<DistributedMatrix> normalized(std::vector<DistributedMatrix> raw) const;
  void add_uniform_centers(CenterSet& set);
  [[nodiscard]] std::vector<Seeds> seeds_of(const std::vector<DistributedMatrix>& rows, const Indices& counts) const;
  void add_clusters(const DistributedMatrix& rows, std::size_t feature, const Seeds& seeds, const io::Key& key,
                    Vocabulary& to);

  const Workspace& workspace_;
  const Options& options_;
  Images train_;
  Journal& journal_;
  const std::vector<FeatureType>& types_;
  CenterSet blank_;                        // normalizations without centers
  std::vector<DistributedMatrix> pooled_;  // the normalized sample of each type; empty under one-vs-rest
  bool warned_ = false;
};

// Bytes that clustering takes on a node.
double clustering_memory(const Workload& work);

}  // namespace imk
