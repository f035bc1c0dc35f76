#pragma once

#include <string>

#include "io/system/files.hpp"

// The memory, disk and cores that the system and the launcher give this process.
namespace imk::io {

// Bytes that a job may use on this node: the least of the node's memory, the cgroup's limit and Slurm's.
double memory_limit();
// The installed memory of this node, in bytes.
double physical_memory();
// Free bytes on the file system of `path`, which need not exist yet.
double free_disk(const Path& path);
// The cores that Slurm gave the job on a node with this many ranks; 0 outside Slurm.
double allotted_cores(std::size_t ranks);
std::string cpu_name();
// The number of processes that the innermost launcher has started, including this one.
std::size_t launched_ranks();

}  // namespace imk::io
