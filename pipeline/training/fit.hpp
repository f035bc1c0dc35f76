#pragma once

#include "pipeline/training/fit_context.hpp"

// A fit learns everything from one set of training images: a fold's, or the model's. All functions are collective.
// Each step loads its stored result, if there is one under the key of all that the step depends on.
namespace imk {

// The optional parts of a FitResult.
struct FitProducts {
  bool decisions = false;
  bool mistakes = false;     // these need the decisions
  bool diagnostics = false;  // for the report: a sample of the Gram matrix, and what an approximate solver loses
  bool full_gram = false;    // of the whole dataset, in the corpus's order
  bool model = false;
};

FitResult run_fit(const FitTask& task, const FitProducts& wanted);

// These two take the first steps of a fit, for 'imk cluster' and 'imk gram', and keep the checkpoints for a later job.
void store_centers(const FitTask& task);
void store_gram(const FitTask& task);

}  // namespace imk
