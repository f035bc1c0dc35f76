#pragma once

#include <cstdint>
#include <vector>

#include "pipeline/svm/side_costs.hpp"

namespace imk {

// The C-SVC dual in a few of its rows, with the coefficients of all others held fixed. A coefficient has its row's sign
// y, and at most the size of its cost. A row's residual is y - f(x), less any constant. The block is optimal when no
// coefficient that can rise has a larger residual than one that can fall; the largest such difference is the gap.
struct SmoBlock {
  // Kernel values among the rows, each row padded to a multiple of kMaxLanes with finite numbers.
  std::vector<const float*> kernel;
  std::vector<std::int8_t> signs;
  std::vector<float> residuals;
  std::vector<double> coefficients;
  SideCosts costs;

  void resize(std::size_t rows) {
    kernel.resize(rows);
    signs.resize(rows);
    residuals.resize(rows);
  }
};

struct BlockLimits {
  float gap = 0;  // the block is solved once its gap is no larger
  std::size_t steps = 0;
};

struct BlockSummary {
  std::size_t steps = 0;
  float middle = 0;  // of the remaining gap; the bias, if the block were the whole problem
};

// SMO with the second-order choice of pairs of Fan, Chen and Lin (2005). Ties go to the first row, whatever the width
// of the CPU's vectors.
BlockSummary solve_block(SmoBlock& block, const BlockLimits& limits);

}  // namespace imk
