#pragma once

#include <functional>

#include "pipeline/model/coefficients.hpp"
#include "pipeline/model/encoder.hpp"
#include "pipeline/svm/precomputed.hpp"

namespace imk {

// The SVMs of the classes that share a center set, over the union of their support.
struct Machines {
  Indices classes;
  Indices support;  // positions among the training images, ascending
  Coefficients coefficients;
  std::vector<float> biases;
  bool converged = true;  // false if the solver stopped at a cap for one of the classes

  // That of classes[row], alone.
  [[nodiscard]] Svm svm(std::size_t row) const;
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
constexpr std::size_t kSupportRun = 768;

// The decision values of some images, as they add up run by run.
class DecisionSums {
 public:
  DecisionSums(std::size_t classes, std::size_t images) : classes_(classes), images_(images), sums_(classes * images) {}

  // The columns `run` of `coefficients` times the run's kernel values, run x images.
  void add_run(const Matrix& coefficients, Range run, std::span<const float> kernel);
  // Images x classes.
  [[nodiscard]] Matrix values(const std::vector<float>& biases) const;

 private:
  std::size_t classes_, images_;
  std::vector<double> sums_;
};

// A row of decision values for each image. `kernel_of` gives a run's kernel values. A row does not depend on the
// others.
Matrix decision_values(const Machines& machines, std::size_t images,
                       const std::function<std::vector<float>(Range run)>& kernel_of);

// Copies the columns of `values` to the columns `classes` of `all`.
void place_columns(const Matrix& values, const Indices& classes, Matrix& all);

}  // namespace imk
