#include "mpi/world/timers.hpp"

#include <algorithm>
#include <fstream>
#include <limits>
#include <utility>

namespace imk::mpi {
namespace {

// The peak resident size in bytes. getrusage would report the parent process's peak, if that was higher.
double peak_memory() {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("VmHWM:")) return 1024 * std::stod(line.substr(line.find(':') + 1));
  }
  return 0;
}

}  // namespace

Timers::Timers(World& world, std::vector<std::string> stages, std::function<double()> bytes_read)
    : world_(world),
      names_(std::move(stages)),
      tallies_(names_.size() + 1),
      bytes_read_(std::move(bytes_read)),
      current_(names_.size()),
      start_(now()),
      since_(start_),
      communication_since_(world.communication_seconds()),
      read_since_(bytes_read_()) {}

Timers::Scope::Scope(Timers& timers, std::string_view stage, bool brief)
    : timers_(timers), outer_(timers.current_), brief_(brief) {
  const auto& names = timers.names_;
  timers.enter(static_cast<std::size_t>(std::find(names.begin(), names.end(), stage) - names.begin()), brief);
}

void Timers::enter(std::size_t stage, bool brief) {
  const double time = now(), communication = world_.communication_seconds();
  Tally& tally = tallies_[current_];
  tally.seconds += time - since_;
  tally.communication += communication - communication_since_;
  if (!brief) {
    tally.memory = peak_memory();
    const double read = bytes_read_();
    tally.bytes_read += read - std::exchange(read_since_, read);
  }
  since_ = time;
  communication_since_ = communication;
  current_ = stage;
}

std::vector<StageTiming> Timers::over_ranks() const {
  const auto all = world_.allgather(tallies_);
  const auto ranks = static_cast<double>(world_.size());
  std::vector<StageTiming> timings;
  for (std::size_t stage = 0; stage < names_.size(); ++stage) {
    StageTiming timing{.name = names_[stage], .min_work_seconds = std::numeric_limits<double>::max()};
    for (std::size_t at = stage; at < all.size(); at += tallies_.size()) {
      const double work = all[at].seconds - all[at].communication;
      timing.seconds = std::max(timing.seconds, all[at].seconds);
      timing.min_work_seconds = std::min(timing.min_work_seconds, work);
      timing.max_work_seconds = std::max(timing.max_work_seconds, work);
      timing.mean_work_seconds += work / ranks;
      timing.communication_seconds += all[at].communication / ranks;
      timing.bytes_read += all[at].bytes_read;
      timing.total_memory_bytes += all[at].memory;
      timing.peak_memory_bytes = std::max(timing.peak_memory_bytes, all[at].memory);
    }
    timings.push_back(timing);
  }
  return timings;
}

}  // namespace imk::mpi
