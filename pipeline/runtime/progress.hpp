#pragma once

#include <atomic>
#include <string>

#include "pipeline/runtime/job.hpp"

namespace imk {

// One phase of work that the ranks share. Shows a bar on a terminal, and a line now and then in a log.
class Progress {
 public:
  Progress(Job& job, const std::string& title, std::size_t total);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // Call from any thread after a piece of local work. Throws if the job should stop or another rank has failed.
  void advance(std::size_t amount = 1);
  // Collective: waits for the other ranks.
  void finish();
  // For work that all ranks do together. `done` counts the work of all ranks.
  void show(std::int64_t done);

 private:
  Job& job_;
  std::string title_, outer_phase_;
  std::size_t total_;
  std::atomic<std::int64_t> done_ = 0;
  // The time and the fraction done at the first report. The speed is measured from there, to leave out the set-up.
  double first_time_ = 0, first_share_ = 0;
  bool bar_drawn_ = false;
};

// A suffix for a log line, such as "; the run, about 3.5 min more". Empty if there is no estimate.
std::string time_left_in_run(const Job& job, double phase_left);

// Records what the job is doing, for 'imk status'.
void write_progress(const Job& job, const std::string& activity, double share_done);

}  // namespace imk
