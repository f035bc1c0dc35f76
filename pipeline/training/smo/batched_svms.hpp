#pragma once

#include "pipeline/costs/effort.hpp"
#include "pipeline/training/smo/smo_rounds.hpp"

// Solves many SVMs on partitioned rows by batched SMO. Memory limits how many problems advance together and how many
// kernel columns are cached, which affects the time but not the results.
namespace imk {

// Receives each problem at each of the batch's costs, on every rank. All ranks make the same calls.
using TakeSolution = std::function<void(std::size_t cost, const SmoRounds::Problem& problem, Outcome outcome)>;

// Collective. `room` is the bytes that may be used on a node beyond batched_memory().
void solve_batch(KernelSource& source, PartitionedEncodings& rows, const SvmBatch& batch, double room,
                 const TakeSolution& take);

// Whether one SVM serves both classes: with two exclusive classes, the second SVM is the negation of the first.
bool mirrored(const Indices& classes, const Dataset& dataset);

// The dimensions of a batch, for estimates.
struct BatchSize {
  double rows = 0, problems = 0;
  double kernels = 1, layers = 1;
  double trained_share = 1;  // the fraction of the rows that each problem trains on
  double costs = 1;
};

// Bytes on a node for the rounds alone.
double rounds_memory(const Workload& work, const BatchSize& size);
// Bytes on a node including the encodings and the column cache: the minimum, and the extra bytes that would be useful.
double batched_memory(const Workload& work, const BatchSize& size);
double batched_optional_memory(const Workload& work, const BatchSize& size);
double batched_checkpoint_disk(const Workload& work, const BatchSize& size);
// `entry_seconds` is the time to compute one Gram entry under all kernels of the batch.
void add_batched_effort(const Workload& work, const BatchSize& size, double room, double entry_seconds,
                        const Speeds& speeds, Effort& effort);

}  // namespace imk
