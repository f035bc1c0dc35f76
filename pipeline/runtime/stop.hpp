#pragma once

#include <exception>

namespace imk {

// The exit status of a job that a signal has stopped, and that can be resumed.
constexpr int kStoppedStatus = 75;

// Thrown at the next safe point after SIGUSR1, SIGTERM or SIGINT.
struct Stopped : std::exception {
  [[nodiscard]] const char* what() const noexcept override { return "stopped early; the same command resumes"; }
};

// After SIGTERM or SIGINT, a process that reaches no safe point within a few seconds exits at once. Files are written
// atomically, so only unsaved work is lost.
void catch_stop_signals();
bool stop_was_asked();
void stop_if_asked();  // a safe point

}  // namespace imk
