#include "pipeline/model/machines.hpp"

#include <algorithm>

#include "pipeline/arrays/check.hpp"
#include "pipeline/arrays/multiply.hpp"

namespace imk {
namespace {

constexpr std::size_t kSupportRun = 768;

}  // namespace

Machines merge_svms(const Indices& classes, const std::vector<Svm>& svms) {
  Machines machines{classes};
  Indices& support = machines.support;
  for (const Svm& svm : svms) support.insert(support.end(), svm.support.begin(), svm.support.end());
  std::sort(support.begin(), support.end());
  support.erase(std::unique(support.begin(), support.end()), support.end());
  machines.coefficients = Matrix(svms.size(), support.size());
  for (std::size_t c = 0; c < svms.size(); ++c) {
    if (svms[c].outcome == Outcome::kCapped) machines.converged = false;
    machines.biases.push_back(static_cast<float>(svms[c].bias));
    for (std::size_t i = 0; i < svms[c].support.size(); ++i) {
      const auto column = std::lower_bound(support.begin(), support.end(), svms[c].support[i]) - support.begin();
      machines.coefficients.at(c)[column] = static_cast<float>(svms[c].coefficients[i]);
    }
  }
  return machines;
}

std::vector<Range> support_runs(const Machines& machines) {
  std::vector<Range> runs;
  for (std::size_t first = 0; first < machines.support.size(); first += kSupportRun) {
    runs.push_back({first, std::min(machines.support.size(), first + kSupportRun)});
  }
  return runs;
}

void sum_support_run(const Machines& machines, Range run, std::span<const float> kernel, float* sums) {
  IMK_CHECK(run.last <= machines.coefficients.columns && kernel.size() % run.size() == 0);
  const std::size_t images = kernel.size() / run.size();
  multiply({.rows = machines.classes.size(),
            .depth = run.size(),
            .columns = images,
            .left = as_stored(machines.coefficients.at(0) + run.first, machines.coefficients.columns),
            .right = {kernel.data(), images},
            .out = {sums, images}});
}

Matrix add_support_runs(const Machines& machines, std::size_t images,
                        const std::function<const float*(std::size_t run)>& sums_of) {
  const std::size_t classes = machines.classes.size();
  std::vector<double> sums(classes * images);
  for (std::size_t run = 0; run < divide_up(machines.support.size(), kSupportRun); ++run) {
    const float* part = sums_of(run);
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += part[i];
  }
  Matrix values(images, classes);
  for (std::size_t i = 0; i < images; ++i) {
    for (std::size_t c = 0; c < classes; ++c) {
      values.at(i)[c] = static_cast<float>(sums[c * images + i] + machines.biases[c]);
    }
  }
  return values;
}

Matrix decision_values(const Machines& machines, std::size_t images,
                       const std::function<std::vector<float>(Range run)>& kernel_of) {
  const auto runs = support_runs(machines);
  std::vector<float> sums(machines.classes.size() * images);
  return add_support_runs(machines, images, [&](std::size_t run) {
    sum_support_run(machines, runs[run], kernel_of(runs[run]), sums.data());
    return sums.data();
  });
}

void place_columns(const Matrix& values, const Indices& classes, Matrix& all) {
  IMK_CHECK(values.rows == all.rows && values.columns == classes.size());
  for (std::size_t r = 0; r < values.rows; ++r) {
    for (std::size_t c = 0; c < classes.size(); ++c) all.at(r)[classes[c]] = values.at(r)[c];
  }
}

}  // namespace imk
