#include "pipeline/svm/smo/block_smo.hpp"

#include <bit>
#include <cmath>

#include "pipeline/arrays/matrix.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pipeline/svm/smo/block_smo.cpp"
#include <hwy/foreach_target.h>

#include "pipeline/arrays/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace imk::HWY_NAMESPACE {
namespace {

constexpr float kBarred = -1e30F;          // added to the score of a row that cannot move that way
constexpr float kLeastCurvature = 1e-12F;  // libsvm's, for a pair of identical rows

class Smo {
 public:
  explicit Smo(SmoBlock& block)
      : block_(block),
        padded_(round_up(block.signs.size(), kMaxLanes)),
        diagonal_(padded_),
        rise_bar_(padded_, kBarred),
        fall_bar_(padded_, kBarred),
        scores_(padded_) {
    block.residuals.resize(padded_);
    for (std::size_t i = 0; i < block.signs.size(); ++i) {
      diagonal_[i] = block.kernel[i][i];
      set_coefficient(i, block.coefficients[i]);
    }
  }

  BlockSummary solve(const BlockLimits& limits) {
    shift_residuals(0, 0, 0);
    std::size_t steps = 0;
    for (; steps < limits.steps && highest_ - lowest_ > limits.gap; ++steps) {
      const std::size_t rising = first_with_score(highest_);
      move_pair(rising, best_partner(rising));
    }
    const bool two_sided = highest_ > kBarred / 2 && -lowest_ > kBarred / 2;
    return {.steps = steps, .middle = two_sided ? (highest_ + lowest_) / 2 : 0};
  }

 private:
  [[nodiscard]] double ceiling(std::size_t i) const { return block_.signs[i] > 0 ? block_.costs.positive : 0; }
  [[nodiscard]] double floor(std::size_t i) const { return block_.signs[i] > 0 ? 0 : -block_.costs.negative; }

  void set_coefficient(std::size_t i, double value) {
    block_.coefficients[i] = value;
    rise_bar_[i] = value < ceiling(i) ? 0 : kBarred;
    fall_bar_[i] = value > floor(i) ? 0 : kBarred;
  }

  [[nodiscard]] std::size_t first_with_score(float score) const {
    for (std::size_t k = 0; k < padded_; k += kLanes) {
      const unsigned found = bits_of(hn::Eq(load(&scores_[k]), splat(score)));
      if (found != 0) return k + static_cast<std::size_t>(std::countr_zero(found));
    }
    return 0;
  }

  // The falling row that gains most with `rising`. The gain is (the difference of residuals)^2 / the pair's curvature.
  std::size_t best_partner(std::size_t rising) {
    const float* kernel = block_.kernel[rising];
    const Vector own_diagonal = splat(diagonal_[rising]), highest = splat(highest_);
    const float *residuals = block_.residuals.data(), *diagonal = diagonal_.data(), *bar = fall_bar_.data();
    float* scores = scores_.data();
    Vector best = splat(kBarred);
    for (std::size_t k = 0, end = padded_; k < end; k += kLanes) {
      const Vector difference = hn::Max(hn::Add(hn::Sub(highest, load(residuals + k)), load(bar + k)), splat(0));
      const Vector curvature = hn::NegMulAdd(splat(2), load(kernel + k), hn::Add(own_diagonal, load(diagonal + k)));
      const Vector gain = hn::Div(hn::Mul(difference, difference), hn::Max(curvature, splat(kLeastCurvature)));
      store(gain, scores + k);
      best = hn::Max(best, gain);
    }
    return first_with_score(max_of(best));
  }

  void move_pair(std::size_t rising, std::size_t falling) {
    const float curvature = diagonal_[rising] + diagonal_[falling] - 2 * block_.kernel[rising][falling];
    const double ideal = (highest_ - block_.residuals[falling]) / std::max(curvature, kLeastCurvature);
    const double up = block_.coefficients[rising], down = block_.coefficients[falling];
    const double room_above = ceiling(rising) - up, room_below = down - floor(falling);
    const double step = std::min({ideal, room_above, room_below});
    set_coefficient(rising, step == room_above ? ceiling(rising) : up + step);
    set_coefficient(falling, step == room_below ? floor(falling) : down - step);
    shift_residuals(rising, falling, static_cast<float>(step));
  }

  // Updates the residuals, finds the ends of the gap, and scores each row that can rise by its residual.
  void shift_residuals(std::size_t rising, std::size_t falling, float step) {
    const float *up = block_.kernel[rising], *down = block_.kernel[falling];
    const float *rise_bar = rise_bar_.data(), *fall_bar = fall_bar_.data();
    float *residuals = block_.residuals.data(), *scores = scores_.data();
    Vector highest = splat(kBarred), lowest = splat(-kBarred);
    for (std::size_t k = 0, end = padded_; k < end; k += kLanes) {
      const Vector residual = hn::NegMulAdd(splat(step), hn::Sub(load(up + k), load(down + k)), load(residuals + k));
      const Vector score = hn::Add(residual, load(rise_bar + k));
      store(residual, residuals + k);
      store(score, scores + k);
      highest = hn::Max(highest, score);
      lowest = hn::Min(lowest, hn::Sub(residual, load(fall_bar + k)));
    }
    highest_ = max_of(highest);
    lowest_ = min_of(lowest);
  }

  SmoBlock& block_;
  std::size_t padded_;
  std::vector<float> diagonal_, rise_bar_, fall_bar_, scores_;
  float highest_ = 0, lowest_ = 0;  // the highest residual of a row that can rise, and the lowest of one that can fall
};

}  // namespace

BlockSummary run_smo(SmoBlock& block, const BlockLimits& limits) { return Smo(block).solve(limits); }

}  // namespace imk::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace imk {

HWY_EXPORT(run_smo);

BlockSummary solve_block(SmoBlock& block, const BlockLimits& limits) {
  const FlushDenormals flush;
  return HWY_DYNAMIC_DISPATCH(run_smo)(block, limits);
}

}  // namespace imk
#endif
