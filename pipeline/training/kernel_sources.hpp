#pragma once

#include "pipeline/training/centers/centers.hpp"

namespace imk {

// The kernel values of a fit, under each of its center sets. It keeps the source that was last asked for, so that the
// next step finds that source's encodings and Gram tiles still in memory. Asking for another source frees them, and is
// collective.
class KernelSources {
 public:
  KernelSources(const FitContext& fit, const Centers& centers) : fit_(fit), centers_(centers) {}

  [[nodiscard]] const Centers& centers() const { return centers_; }
  // Given an inner fold, the source has the discriminative centers that were found without that fold.
  KernelSource& of(std::size_t center_set, std::size_t inner_fold = kNoInnerFold);
  // The source has the fit's vocabularies, followed by the discriminative ones of every inner fold.
  KernelSource& for_tuning(std::size_t center_set);

 private:
  KernelSource& source_for(const io::Key& key, const std::function<Encoder()>& make_encoder);

  const FitContext& fit_;
  const Centers& centers_;
  std::unique_ptr<KernelSource> source_;
  io::Key source_key_;
};

}  // namespace imk
