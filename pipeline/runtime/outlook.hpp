#pragma once

#include <optional>
#include <vector>

namespace imk {

// How long a whole run has left. It goes by an estimate for each step, and corrects those by the steps that are done.
// Times are in seconds of the job.
class Outlook {
 public:
  Outlook() = default;
  // A step of 0 seconds is known by its own progress alone.
  explicit Outlook(std::vector<double> step_seconds) : steps_(std::move(step_seconds)) {}

  // It ends the one before.
  void begin_step(double now);
  // `phase_left` is what the work in hand is seen to need. Nothing outside the steps.
  [[nodiscard]] std::optional<double> left(double now, double phase_left) const;

 private:
  std::vector<double> steps_;
  std::size_t begun_ = 0;
  double step_start_ = 0;
  double spent_ = 0, expected_ = 0;  // on the finished steps that show the pace
};

}  // namespace imk
