#pragma once

#include "pipeline/training/fit.hpp"

namespace imk {

// The baseline of every run: logistic regression on pooled features.
class LinearProbe {
 public:
  // Collective. Its logits for a fold's held-out images, which lie as that fold's decisions do. They are stored.
  SpreadRows logits(const Fit& fold);

 private:
  const Workspace* pooled_from_ = nullptr;
  SpreadRows pooled_;
};

// Bytes on a node.
double linear_probe_memory(const Workload& work);
// For all folds, once the features are pooled.
double linear_probe_seconds(const Workload& work, const Speeds& speeds);

}  // namespace imk
