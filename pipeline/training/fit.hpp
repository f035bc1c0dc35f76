#pragma once

#include "pipeline/training/fit_context.hpp"

// A fit learns everything from one set of training images: those of a fold, or those of the final model. All functions
// are collective. Each step stores its result under a key that hashes the step's inputs, and a later job loads that
// result.
namespace imk {

// The optional parts of a FitResult.
struct FitProducts {
  bool decisions = false;
  bool mistakes = false;     // requires `decisions`
  bool diagnostics = false;  // for the report: a sample of the Gram matrix, and what an approximate solver loses
  bool full_gram = false;    // the Gram matrix of the whole dataset, in the corpus's order; not with `diagnostics`
  bool model = false;
};

FitResult run_fit(const FitTask& task, const FitProducts& wanted);

// Run only the first steps of a fit, for 'imk cluster' and 'imk gram'. The checkpoints are kept for a later job.
void store_centers(const FitTask& task);
void store_gram(const FitTask& task);

}  // namespace imk
