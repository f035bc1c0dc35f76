#include "pipeline/runtime/progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <ctime>
#include <utility>

#include "io/text/json.hpp"
#include "io/text/text.hpp"
#include "pipeline/arrays/parallel.hpp"

namespace imk {
namespace {

constexpr double kBarSeconds = 0.2, kLineSeconds = 10;
constexpr std::size_t kBarWidth = 10;

}  // namespace

void write_progress(const Job& job, const std::string& activity, double share_done) {
  if (!job.world.is_root() || job.progress_file.empty()) return;
  io::write_json(
      job.progress_file,
      {{"activity", activity}, {"done", share_done}, {"ranks", job.world.size()}, {"updated", std::time(nullptr)}});
}

std::string time_left_in_run(const Job& job, double phase_left) {
  const std::optional<double> left = job.outlook.left(job.timers.elapsed(), phase_left);
  return left ? fmt::format("; the run, about {} more", io::duration(*left)) : "";
}

Progress::Progress(Job& job, const std::string& title, std::size_t total)
    : job_(job), title_(job.activity.empty() ? title : job.activity + ", " + title), total_(total) {
  stop_if_asked();
  outer_phase_ = std::exchange(job_.phase, title);
}

Progress::~Progress() {
  job_.phase = std::move(outer_phase_);
  if (bar_drawn_) std::fputs("\r\033[K", stderr);
}

void Progress::advance(std::size_t amount) {
  done_ += static_cast<std::int64_t>(amount);
  stop_if_asked();
  if (thread_number() != 0) return;
  if (const auto done_on_all_ranks = job_.world.poll(done_)) show(*done_on_all_ranks);
}

void Progress::finish() {
  job_.world.wait_for_all(done_, [this](std::int64_t done_on_all_ranks) { show(done_on_all_ranks); });
}

void Progress::show(std::int64_t done) {
  if (!job_.world.is_root() || done == 0) return;
  static const bool terminal = isatty(STDERR_FILENO) != 0;
  const double time = job_.timers.elapsed(), before = job_.last_line;
  const double share = std::min(1.0, static_cast<double>(done) / static_cast<double>(total_));
  if (first_share_ == 0) {
    first_time_ = time;
    first_share_ = share;
  }
  if (share <= first_share_ || share == 1 || time - before < (terminal ? kBarSeconds : kLineSeconds)) return;
  job_.last_line = time;
  const double left = (time - first_time_) * (1 - share) / (share - first_share_);
  const std::string state =
      fmt::format("{:.0f}%, {} left{}", 100 * share, io::duration(left), time_left_in_run(job_, left));
  if (terminal) {
    const std::string bar(static_cast<std::size_t>(share * kBarWidth), '#');
    std::fputs(fmt::format("\r\033[K{} [{:<{}}] {}", title_, bar, kBarWidth, state).c_str(), stderr);
    bar_drawn_ = true;
  } else {
    job_.note(title_ + ": " + state);
  }
  if (std::floor(time / kLineSeconds) > std::floor(before / kLineSeconds)) write_progress(job_, title_, share);
}

}  // namespace imk
