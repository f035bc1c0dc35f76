#pragma once

#include <functional>

#include "pipeline/model/encoder.hpp"
#include "pipeline/svm/precomputed.hpp"

namespace imk {

// The SVMs of the classes that share a center set, over the union of their support.
struct Machines {
  Indices classes;
  Indices support;      // positions among the training images, ascending
  Matrix coefficients;  // classes x support
  std::vector<float> biases;
  bool converged = true;  // false if the solver stopped at a cap for one of the classes
};

void describe(io::Like<Machines> auto& record, const auto& member) {
  member("classes", record.classes);
  member("support", record.support);
  member("coefficients", record.coefficients);
  member("biases", record.biases);
  member("converged", record.converged, io::Since{2});
}

Machines merge_svms(const Indices& classes, const std::vector<Svm>& svms);

// Support vectors come in runs, whose terms are added in single precision. The runs' sums are added in double.
std::vector<Range> support_runs(const Machines& machines);
// Writes one run's sums, classes x images, from its kernel values, run x images.
void sum_support_run(const Machines& machines, Range run, std::span<const float> kernel, float* sums);
// Images x classes, from the sums of each run in turn.
Matrix add_support_runs(const Machines& machines, std::size_t images,
                        const std::function<const float*(std::size_t run)>& sums_of);

// A row of decision values for each image. `kernel_of` gives a run's kernel values. A row does not depend on the
// others.
Matrix decision_values(const Machines& machines, std::size_t images,
                       const std::function<std::vector<float>(Range run)>& kernel_of);

// Copies the columns of `values` to the columns `classes` of `all`.
void place_columns(const Matrix& values, const Indices& classes, Matrix& all);

}  // namespace imk
