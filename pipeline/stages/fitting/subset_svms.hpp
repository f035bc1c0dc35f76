#pragma once

#include "pipeline/stages/fitting/solver.hpp"

// SVMs that each see only some of the training images. One thread computes such a subset's Gram matrix, and solves it
// with libsvm.
namespace imk {

struct Subset {
  std::size_t label = 0;
  Indices members;  // positions among the problem's training images, ascending
};

// The images of all, ascending.
Indices members_of(const std::vector<Subset>& subsets);

// Collective. `room` is the bytes that a node has for the subsets' items and matrices; it must hold the items and the
// largest matrix, or this throws InputError that ends in `advice`. The SVMs' support indexes the training images.
std::vector<Svm> solve_subsets(BlockSource& source, const SvmProblem& problem, const std::vector<Subset>& subsets,
                               const io::Key& key, double room, const char* advice);

// What one subset takes while it is solved.
double subset_bytes(std::size_t members);
// What this many images' items take.
double items_bytes(const BlockSource& source, const KernelTerms& terms, double images);

}  // namespace imk
