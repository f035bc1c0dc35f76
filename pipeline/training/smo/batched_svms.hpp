#pragma once

#include "pipeline/costs/effort.hpp"
#include "pipeline/training/smo/smo_rounds.hpp"

// Many SVMs on spread rows, by batched SMO. Memory decides how many advance together and how many columns are cached,
// and so only the time.
namespace imk {

// Receives each problem at each of the batch's costs, on every rank. All ranks make the same calls.
using TakeSolution = std::function<void(std::size_t cost, const SmoRounds::Problem& problem, Outcome outcome)>;

// Collective. `room` is what it may take on a node beyond batched_memory().
void solve_batch(KernelSource& source, PartitionedEncodings& rows, const SvmBatch& batch, double room,
                 const TakeSolution& take);

// Two exclusive classes need one SVM, since the other is its mirror image.
bool mirrored(const Indices& classes, const Dataset& dataset);

struct BatchSize {
  double rows = 0, problems = 0;
  double kernels = 1, layers = 1;
  double trained_share = 1;  // of the rows, in each problem
  double costs = 1;
};

// Bytes on a node for the rounds alone.
double rounds_memory(const Workload& work, const BatchSize& size);
// With the rows' encodings and columns: the least, and what more it can use.
double batched_memory(const Workload& work, const BatchSize& size);
double batched_optional_memory(const Workload& work, const BatchSize& size);
double batched_checkpoint_disk(const Workload& work, const BatchSize& size);
// `entry_seconds` is for an entry of all the kernels.
void add_batched_effort(const Workload& work, const BatchSize& size, double room, double entry_seconds,
                        const Speeds& speeds, Effort& effort);

}  // namespace imk
