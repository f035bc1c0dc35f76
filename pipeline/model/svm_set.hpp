#pragma once

#include <functional>

#include "pipeline/model/coefficients.hpp"
#include "pipeline/model/encoder.hpp"
#include "pipeline/svm/precomputed.hpp"

namespace imk {

// A range of support images, and the kernel terms that apply to them.
struct SupportRange {
  Range support;
  KernelTerms terms;
};

// The SVMs of the classes that share a center set, over the union of their support.
struct SvmSet {
  Indices classes;
  Indices support;  // positions among the training images, ascending within each range
  Coefficients coefficients;
  std::vector<float> biases;
  bool converged = true;  // false if the solver stopped at a cap for one of the classes
  // Term t applies to the first reach[t] support images. Empty if every term applies to all.
  Indices reach;
  // For each term, classes x an encoding: weights whose dot product with an image's encoding adds to its decision
  // value. Empty for exact SVMs, and in a Model, which has these weights in ModelPart::linear.
  std::vector<Matrix> linear;

  // The SVM of classes[row].
  [[nodiscard]] Svm svm(std::size_t row) const;
};

void describe(io::Like<SvmSet> auto& record, const auto& member) {
  member("classes", record.classes);
  member("support", record.support);
  member("coefficients", record.coefficients);
  member("biases", record.biases);
  member("converged", record.converged, io::Since{2});
  member("reach", record.reach, io::Since{4});
  member("linear", record.linear, io::Since{4});
}

// Cuts `support` images into ranges with the same terms, by SvmSet::reach. The first range has every term.
std::vector<SupportRange> support_ranges(std::size_t support, const Indices& reach, const KernelTerms& terms);

// A view of each row.
Encodings encodings_in(const Matrix& rows);
// The kernel between a class's linear weights and an image's encoding.
constexpr Kernel kDotOfSelections{.local = LocalKernel::kLinear, .raw = true};

SvmSet merge_svms(const Indices& classes, const std::vector<Svm>& svms);

// Support vectors come in runs, whose terms are added in single precision. The runs' sums are added in double.
constexpr std::size_t kSupportRun = 768;

// Accumulates the decision values of some images, run by run.
class DecisionSums {
 public:
  DecisionSums(std::size_t classes, std::size_t images) : classes_(classes), images_(images), sums_(classes * images) {}

  // Adds the columns `run` of `coefficients` times `kernel`, which is run x images.
  void add_run(const Matrix& coefficients, Range run, std::span<const float> kernel);
  // Adds one term's linear part for some classes. `multiply` must complete the block with their weights as its rows.
  void add_linear(Range classes, std::size_t dimension, std::span<const Encoding> encodings,
                  const std::function<void(GramBlock)>& multiply);
  // Images x classes.
  [[nodiscard]] Matrix values(const std::vector<float>& biases) const;

 private:
  std::size_t classes_, images_;
  std::vector<double> sums_;
};

// Copies the columns of `values` to the columns `classes` of `all`.
void place_columns(const Matrix& values, const Indices& classes, Matrix& all);

}  // namespace imk
