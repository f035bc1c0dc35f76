#pragma once

#include <string>

#include "io/system/files.hpp"

namespace imk::io {

// Bytes that a job may use on this node: the least of the node's memory, the cgroup's limit and Slurm's.
double memory_limit();
// Bytes that this node has.
double physical_memory();
// Bytes that can still be written where `path` is or would be.
double free_disk(const Path& path);
// The cores that Slurm gave the job on a node with this many ranks; 0 outside Slurm.
double allotted_cores(std::size_t ranks);
std::string cpu_name();
// How many processes the innermost launcher says that it has started, this one among them.
std::size_t launched_ranks();

}  // namespace imk::io
