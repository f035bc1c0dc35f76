#pragma once

#include "pipeline/stages/fitting/encoder.hpp"
#include "pipeline/svm/precomputed.hpp"

namespace imk {

// The SVMs of the classes that share a center set, over the union of their support.
struct Machines {
  Indices classes;
  Indices support;      // positions among the training images, ascending
  Matrix coefficients;  // classes x support
  std::vector<float> biases;
};

void describe(Like<Machines> auto& record, const auto& member) {
  member("classes", record.classes);
  member("support", record.support);
  member("coefficients", record.coefficients);
  member("biases", record.biases);
}

Machines merge_svms(const Indices& classes, const std::vector<Svm>& svms);

// A row of decision values for each image of `batch`. A row does not depend on what else is in the batch.
Matrix decision_values(const Encoder& encoder, const KernelTerms& terms, const Machines& machines,
                       const Encoded& support, const Encoded& batch);

// Copies the columns of `values` to the columns `classes` of `all`.
void place_columns(const Matrix& values, const Indices& classes, Matrix& all);

}  // namespace imk
