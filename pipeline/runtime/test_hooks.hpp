#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "mpi/world/node_counter.hpp"

namespace imk {

// Lets tests see which tasks a job computed, and interrupt it at an exact one. Here a task is any piece of work that is
// stored: a shard, a journal's result or state, a record, an output file.
//
//   IMK_TEST_TRACE=FILE        appends a line to FILE for each task
//   IMK_TEST_SIGNAL=N,SIGNAL   the rank that finishes its node's Nth task raises that signal, given as a number
class TestHooks {
 public:
  // Collective.
  explicit TestHooks(mpi::World& world);

  // For any thread.
  void task_done(std::string_view kind, std::string_view name) const;

 private:
  std::string trace_file_;
  std::size_t last_task_ = 0;
  int signal_ = 0;
  std::unique_ptr<mpi::NodeCounter> tasks_;  // only if there is a signal to raise
};

}  // namespace imk
