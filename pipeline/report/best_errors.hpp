#pragma once

#include "pipeline/report/sweep_table.hpp"

namespace imk {

// The paper's table I: a row for each class and a last one for their mean, and four columns for each kernel.
struct BestErrors {
  explicit BestErrors(const SweepTable& table);
  [[nodiscard]] std::string latex() const;
  [[nodiscard]] std::string csv() const;

  std::vector<std::string> kernels;
  std::vector<std::vector<std::string>> rows;  // the class; then best error, sigma, C and nested error for each kernel
};

}  // namespace imk
