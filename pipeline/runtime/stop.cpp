#include "pipeline/runtime/stop.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <string_view>
#include <tuple>

namespace imk {
namespace {

constexpr unsigned kSecondsToSafePoint = 3, kSecondsToStore = 60;

std::atomic<bool> stop_asked = false, deadline_set = false;

void ask_to_stop(int signal) {
  stop_asked = true;
  if (signal != SIGUSR1 && !deadline_set.exchange(true)) alarm(kSecondsToSafePoint);
}

void end_now(int /*signal*/) {
  constexpr std::string_view kMessage = "imk: stopped in the middle of a step; the same command resumes\n";
  std::ignore = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  _exit(kStoppedStatus);
}

void handle(int signal, void (*handler)(int), int flags) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART | flags;
  sigaction(signal, &action, nullptr);
}

}  // namespace

void catch_stop_signals() {
  handle(SIGUSR1, ask_to_stop, 0);
  handle(SIGTERM, ask_to_stop, 0);
  handle(SIGINT, ask_to_stop, static_cast<int>(SA_RESETHAND));  // a second Ctrl-C kills
  handle(SIGALRM, end_now, 0);
  // A file size limit, and a log whose reader has gone, then fail the write, like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
}

bool stop_was_asked() { return stop_asked; }

void stop_if_asked() {
  if (!stop_asked) return;
  if (deadline_set) alarm(kSecondsToStore);
  throw Stopped();
}

}  // namespace imk
