#pragma once

#include "pipeline/training/centers/centers.hpp"

namespace imk {

// Provides the KernelSource of each center set of a fit. The most recent source is kept, so that the next step finds
// its encodings and Gram tiles still in memory. Asking for a different source frees the kept one, and is collective.
class KernelSources {
 public:
  KernelSources(const FitContext& fit, const Centers& centers) : fit_(fit), centers_(centers) {}

  [[nodiscard]] const Centers& centers() const { return centers_; }
  // With `inner_fold`, the source uses the discriminative centers that were chosen without that fold.
  KernelSource& of(std::size_t center_set, std::size_t inner_fold = kNoInnerFold);
  // A source with the fit's vocabularies, followed by the discriminative vocabularies of each inner fold.
  KernelSource& for_tuning(std::size_t center_set);

 private:
  KernelSource& source_for(const io::Key& key, const std::function<Encoder()>& make_encoder);

  const FitContext& fit_;
  const Centers& centers_;
  std::unique_ptr<KernelSource> source_;
  io::Key source_key_;
};

}  // namespace imk
