#include "io/system/machine.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <limits>

#include "io/text/text.hpp"

namespace imk::io {
namespace {

constexpr double kNoLimit = std::numeric_limits<double>::infinity();

double limit_in(const Path& file) {
  std::string word;
  std::ifstream(file) >> word;
  return parse_number(word).value_or(kNoLimit);
}

// The smallest memory limit of this process's cgroup and its ancestors, under cgroup v1 or v2.
double cgroup_limit() {
  double least = kNoLimit;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const auto fields = split(line, ':');
    if (fields.size() < 3 || (!fields[1].empty() && fields[1] != "memory")) continue;
    for (Path group = Path(fields[2]).relative_path();; group = group.parent_path()) {
      least = std::min({least, limit_in("/sys/fs/cgroup" / group / "memory.max"),
                        limit_in("/sys/fs/cgroup/memory" / group / "memory.limit_in_bytes")});
      if (group.empty()) break;
    }
  }
  return least;
}

double slurm_value(const char* variable) {
  const char* text = std::getenv(variable);
  const double value = text == nullptr ? 0 : parse_number(text).value_or(0);
  return value > 0 ? value : kNoLimit;  // Slurm writes 0 for "all of it"
}

}  // namespace

double physical_memory() {
  return static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
}

double memory_limit() {
  const double slurm_megabytes =
      std::min(slurm_value("SLURM_MEM_PER_NODE"), slurm_value("SLURM_MEM_PER_CPU") * slurm_value("SLURM_CPUS_ON_NODE"));
  return std::min({physical_memory(), cgroup_limit(), slurm_megabytes * 1024 * 1024});
}

double free_disk(const Path& path) {
  Path existing = std::filesystem::absolute(path);
  while (!std::filesystem::exists(existing)) existing = existing.parent_path();
  return static_cast<double>(std::filesystem::space(existing).available);
}

double allotted_cores(std::size_t ranks) {
  const auto given = [](const char* variable) { return std::isinf(slurm_value(variable)) ? 0 : slurm_value(variable); };
  return std::max(given("SLURM_CPUS_ON_NODE"), given("SLURM_CPUS_PER_TASK") * static_cast<double>(ranks));
}

std::size_t launched_ranks() {
  std::vector variables{"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"};
  // Slurm sets the last two for an interactive step too, though only one of its tasks runs the shell.
  if (std::getenv("SLURM_PTY_PORT") != nullptr) variables.resize(1);
  for (const char* variable : variables) {
    if (const char* count = std::getenv(variable)) return static_cast<std::size_t>(parse_number(count).value_or(1));
  }
  return 1;
}

std::string cpu_name() {
  std::ifstream processors("/proc/cpuinfo");
  for (std::string line; std::getline(processors, line);) {
    if (line.starts_with("model name")) return trimmed(line.substr(line.find(':') + 1));
  }
  return "unknown";
}

}  // namespace imk::io
