#pragma once

#include <optional>
#include <vector>

namespace imk {

// Estimates the time that a run has left. Each step has a planned duration, which is scaled by the ratio of actual to
// planned time in the finished steps. `now` is in seconds since the job started.
class Outlook {
 public:
  Outlook() = default;
  // A step that is planned at 0 seconds is estimated from its progress alone.
  explicit Outlook(std::vector<double> step_seconds) : steps_(std::move(step_seconds)) {}

  // Also ends the previous step.
  void begin_step(double now);
  // `phase_left` is the seconds that the current Progress expects to need. Empty if no step is under way.
  [[nodiscard]] std::optional<double> left(double now, double phase_left) const;

 private:
  std::vector<double> steps_;
  std::size_t begun_ = 0;
  double step_start_ = 0;
  double spent_ = 0, expected_ = 0;  // actual and planned seconds of the finished steps
};

}  // namespace imk
