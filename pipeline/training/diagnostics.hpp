#pragma once

#include "pipeline/training/svms.hpp"

// What the report and 'imk export' show of a fit's inner workings. All functions are collective.
namespace imk {

// The Gram matrix of a few training images, sorted by label.
ImageGram gram_sample(const FitContext& fit, KernelSources& kernels, const Tuning& tuning);
// The Gram matrix of the whole dataset, in the corpus's order.
ImageGram full_gram(const FitContext& fit, KernelSources& kernels, const Tuning& tuning);

// Solves the inner folds with the fit's approximate solver, to compare its score with that of tuning's exact SVMs.
// Empty if the solver is exact, or if the tuning sample fills only one inner fold. Only the root gets the scores.
std::optional<Approximation> measure_approximation(const FitContext& fit, KernelSources& kernels, const Tuning& tuning,
                                                   const Svms& svms);

}  // namespace imk
