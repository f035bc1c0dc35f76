#pragma once

#include <exception>

namespace imk {

constexpr int kStoppedStatus = 75;

// Thrown at the next safe point after SIGUSR1, SIGTERM or SIGINT.
struct Stopped : std::exception {
  [[nodiscard]] const char* what() const noexcept override { return "stopped early; the same command resumes"; }
};

// After the last two of those, a process that reaches no safe point within a few seconds ends where it is. Files appear
// whole or not at all, so that costs no more than a kill does.
void catch_stop_signals();
bool stop_was_asked();
void stop_if_asked();

}  // namespace imk
