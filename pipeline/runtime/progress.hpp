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

  // For any thread, after a piece of this rank's own work. Throws if the job should stop or another rank has failed.
  void advance(std::size_t amount = 1);
  // Collective: waits for the other ranks.
  void finish();
  // For work that all ranks do in step.
  void show(std::int64_t done);

 private:
  Job& job_;
  std::string title_, outer_phase_;
  std::size_t total_;
  std::atomic<std::int64_t> done_ = 0;
  // When progress was first reported, and how much. The pace is taken from there, which leaves set-up out.
  double first_time_ = 0, first_share_ = 0;
  bool bar_drawn_ = false;
};

// To end a line of the log with; empty if it is not known.
std::string time_left_in_run(const Job& job, double phase_left);

// Records what the job is doing, for 'imk status'.
void write_progress(const Job& job, const std::string& activity, double share_done);

}  // namespace imk
