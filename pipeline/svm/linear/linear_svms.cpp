#include "pipeline/svm/linear/linear_svms.hpp"

#include "pipeline/arrays/multiply.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/arrays/reshaping.hpp"

namespace imk {
namespace {

// Early steps are long, and soon make the near rows stale. So a sweep's step limit starts low, and then doubles.
constexpr std::size_t kFirstSteps = 4, kDoublings = 3;
// A class leaves the sweep when its last kIdleSteps steps have gained less than kIdleShare of the tolerance.
constexpr std::size_t kIdleSteps = 4;
constexpr double kIdleShare = 0.25;
constexpr std::size_t kClassesPerTask = 12;

// One class's conjugate gradients, during one sweep.
class Descent {
 public:
  Descent(std::span<float> weights, double& length, double cost_of_losses)
      : weights_(weights),
        length_(length),
        direction_(weights.size()),
        gradient_(weights.size()),
        objectives_{dot_product(weights, weights) / 2 + cost_of_losses} {}

  // Polak and Ribiere's direction. Writes to `step` the direction times the length of the last step.
  void choose_direction(std::span<const float> gradient, std::span<const float> preconditioned, std::span<float> step) {
    const double size = dot_product(gradient, preconditioned);
    double kept = size_ > 0 ? std::max(0.0, (size - dot_product(gradient_, preconditioned)) / size_) : 0;
    const double old_slope = dot_product(gradient, direction_);
    if (kept * old_slope >= size) kept = 0;
    slope_ = length_ * (kept * old_slope - size);
    size_ = size;
    std::ranges::copy(gradient, gradient_.begin());
    for (std::size_t k = 0; k < step.size(); ++k) {
      direction_[k] = static_cast<float>(kept) * direction_[k] - preconditioned[k];
      step[k] = static_cast<float>(length_) * direction_[k];
    }
  }

  // The line search: moves to where the objective's slope, interpolated linearly between NearRows::kMultiples of
  // `step`, is 0. Returns the multiple taken.
  float advance(std::span<const float> step, std::span<const double> loss_slopes, double cost) {
    const double along = dot_product(weights_, step), square = dot_product(step, step);
    double multiple = 0, slope = slope_, objective = objectives_.back();
    for (std::size_t p = 0; p < loss_slopes.size() && slope < 0; ++p) {
      double next = NearRows::kMultiples.at(p), next_slope = along + next * square + cost * loss_slopes[p];
      if (next_slope > 0) {
        next = multiple + (next - multiple) * slope / (slope - next_slope);
        next_slope = 0;
      }
      objective += (next - multiple) * (slope + next_slope) / 2;
      multiple = next;
      slope = next_slope;
    }
    objectives_.push_back(objective);
    length_ *= multiple > 0 ? multiple : 1;
    for (std::size_t k = 0; k < step.size(); ++k) weights_[k] += static_cast<float>(multiple) * step[k];
    return static_cast<float>(multiple);
  }

  // Whether there have been `steps` steps, and the last `steps` have gained less than `share` of the objective.
  [[nodiscard]] bool gained_less(double share, std::size_t steps) const {
    return steps <= this->steps() &&
           objectives_[this->steps() - steps] - objectives_.back() <= share * objectives_.back();
  }
  [[nodiscard]] std::size_t steps() const { return objectives_.size() - 1; }
  [[nodiscard]] std::span<const float> weights() const { return weights_; }

 private:
  std::span<float> weights_;
  double& length_;
  std::vector<float> direction_, gradient_;
  double size_ = 0;   // of the last gradient, as the preconditioner measures it
  double slope_ = 0;  // of the objective, for a whole step
  std::vector<double> objectives_;
};

void take_step(const LinearProblem& problem, NearRows& near, std::vector<Descent>& descents, const Indices& open) {
  Matrix steps = near.loss_gradients(open);
  const auto tasks = runs_of(open.size(), std::min(kClassesPerTask, divide_up(open.size(), thread_count())));
  parallel_for(tasks.size(), [&](std::size_t task) {
    const auto [first, last] = tasks[task];
    Matrix gradients(last - first, steps.columns);
    for (std::size_t i = first; i < last; ++i) {
      const auto plus_loss = [cost = static_cast<float>(problem.cost)](float weight, float loss) {
        return weight + cost * loss;
      };
      std::ranges::transform(descents[open[i]].weights(), steps.row(i), gradients.at(i - first), plus_loss);
    }
    const Matrix preconditioned = problem.preconditioner.times(gradients);
    for (std::size_t i = first; i < last; ++i) {
      descents[open[i]].choose_direction(gradients.row(i - first), preconditioned.row(i - first), steps.row(i));
    }
  });
  const auto slopes = near.slopes_along(open, steps);
  std::vector<float> multiples(open.size());
  parallel_for(open.size(),
               [&](std::size_t i) { multiples[i] = descents[open[i]].advance(steps.row(i), slopes[i], problem.cost); });
  near.move(open, multiples);
}

void sweep(const LinearProblem& problem, LinearState& state) {
  Indices unsolved = first_indices(problem.classes.size());
  std::erase_if(unsolved, [&](std::size_t c) { return state.solved[c] != 0; });
  NearRows near(problem.data, pick(problem.classes, unsolved), rows_of(state.weights, unsolved));
  std::vector<Descent> descents;
  for (const std::size_t c : unsolved) {
    descents.emplace_back(state.weights.row(c), state.lengths[c], problem.cost * near.losses()[descents.size()]);
  }
  Indices open = first_indices(unsolved.size());
  const std::size_t most_steps = kFirstSteps << std::min(state.sweeps, kDoublings);
  for (std::size_t step = 0; step < most_steps && !open.empty(); ++step, ++state.steps) {
    take_step(problem, near, descents, open);
    std::erase_if(open,
                  [&](std::size_t i) { return descents[i].gained_less(kIdleShare * problem.tolerance, kIdleSteps); });
  }
  for (std::size_t i = 0; i < unsolved.size(); ++i) {
    const bool idle =
        !std::ranges::binary_search(open, i) && descents[i].gained_less(problem.tolerance, descents[i].steps());
    state.solved[unsolved[i]] = idle && near.has_all_inside() ? 1 : 0;
  }
  ++state.sweeps;
}

}  // namespace

void solve_linear_svms(const LinearProblem& problem, LinearState& state, const std::function<void()>& after_sweep) {
  state.solved.resize(problem.classes.size());
  state.lengths.resize(problem.classes.size(), 1);
  while (!state.converged() && state.sweeps < kMostSweeps) {
    sweep(problem, state);
    after_sweep();
  }
}

double linear_svm_bytes(double columns) {
  // Three copies of the weights (kept, serialized and at the sweep's start); a direction, a gradient and a step; and
  // 64-bit sums, with their copy in MPI.
  constexpr double kVectors = 10;
  return kVectors * sizeof(float) * columns;
}

}  // namespace imk
