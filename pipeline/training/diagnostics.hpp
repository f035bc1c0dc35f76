#pragma once

#include "pipeline/training/svms.hpp"

// What the report and 'imk export' show of a fit's inner workings. All functions are collective.
namespace imk {

// Of a few training images, sorted by their labels.
ImageGram gram_sample(const FitContext& fit, KernelSources& kernels, const Tuning& tuning);
// Of the whole dataset, in the corpus's order.
ImageGram full_gram(const FitContext& fit, KernelSources& kernels, const Tuning& tuning);

// Solves the inner folds with the fit's solver, to compare its score with that of tuning's exact SVMs. Nothing if the
// fit's SVMs are like tuning's, or if the tuning sample has one group. Only the root gets the figures.
std::optional<Approximation> measure_approximation(const FitContext& fit, KernelSources& kernels, const Tuning& tuning,
                                                   const Svms& svms);

}  // namespace imk
