#pragma once

#include "pipeline/gram/kernel_source.hpp"

namespace imk {

// A kernel in two forms: its `terms`, and the weighted sum `mix` of `layers` that tuning may have computed already.
struct TunedKernel {
  KernelTerms terms, layers;
  LayerMix mix;
};

inline TunedKernel single_layer_kernel(const KernelTerms& terms) { return {terms, terms, only_layer()}; }

// The training images that a solver sees, as rows numbered from 0. Every kernel value comes from `source`.
struct TrainingRows {
  TrainingRows(KernelSource& kernel_source, Images training_images, TunedKernel tuned_kernel)
      : source(kernel_source),
        images(training_images),
        kernel(std::move(tuned_kernel)),
        labels(source.workspace().labels(images)),
        key(source.key(images, kernel.terms).with(labels.flat())) {}

  [[nodiscard]] std::size_t size() const { return images.size(); }

  KernelSource& source;
  Images images;
  TunedKernel kernel;
  Targets labels;
  io::Key key;  // a hash of the images, the kernel and the labels, for checkpoints
};

}  // namespace imk
