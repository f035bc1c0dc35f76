#include "pipeline/model/svm_set.hpp"

#include <algorithm>
#include <array>

#include "pipeline/arrays/check.hpp"
#include "pipeline/arrays/multiply.hpp"

namespace imk {

Svm SvmSet::svm(std::size_t row) const {
  Svm single{.bias = biases[row], .outcome = converged ? Outcome::kConverged : Outcome::kCapped};
  for (std::size_t s = 0; s < support.size(); ++s) {
    const float coefficient = coefficients.at(row, s);
    if (coefficient == 0) continue;
    single.support.push_back(support[s]);
    single.coefficients.push_back(coefficient);
  }
  return single;
}

SvmSet merge_svms(const Indices& classes, const std::vector<Svm>& svms) {
  struct Entry {
    std::size_t image = 0;
    std::int32_t row = 0;  // of the class
    float value = 0;

    auto operator<=>(const Entry&) const = default;  // NOLINT(modernize-use-nullptr)
  };
  std::vector<Entry> entries;
  SvmSet merged{.classes = classes, .coefficients = {.classes = svms.size()}};
  for (std::size_t c = 0; c < svms.size(); ++c) {
    if (svms[c].outcome == Outcome::kCapped) merged.converged = false;
    merged.biases.push_back(static_cast<float>(svms[c].bias));
    for (std::size_t i = 0; i < svms[c].support.size(); ++i) {
      entries.push_back(
          {svms[c].support[i], static_cast<std::int32_t>(c), static_cast<float>(svms[c].coefficients[i])});
    }
  }
  std::sort(entries.begin(), entries.end());
  Coefficients& coefficients = merged.coefficients;
  for (const auto& [image, row, value] : entries) {
    if (merged.support.empty() || merged.support.back() != image) {
      merged.support.push_back(image);
      coefficients.starts.push_back(coefficients.values.size());
    }
    coefficients.rows.push_back(row);
    coefficients.values.push_back(value);
    ++coefficients.starts.back();
  }
  const bool mostly_full = 2 * entries.size() >= svms.size() * merged.support.size();
  if (mostly_full) coefficients = Coefficients::of(coefficients.table({0, merged.support.size()}));
  return merged;
}

std::vector<SupportRange> support_ranges(std::size_t support, const Indices& reach, const KernelTerms& terms) {
  if (reach.empty()) return {{{0, support}, terms}};
  std::vector<SupportRange> ranges;
  for (const std::size_t last : sorted_set(reach)) {
    const std::size_t first = ranges.empty() ? 0 : ranges.back().support.last;
    SupportRange& range = ranges.emplace_back(SupportRange{{first, last}});
    for (std::size_t t = 0; t < terms.size(); ++t) {
      if (reach[t] >= last) range.terms.push_back(terms[t]);
    }
  }
  return ranges;
}

Encodings encodings_in(const Matrix& rows) {
  Encodings encodings;
  for (std::size_t r = 0; r < rows.rows; ++r) encodings.push_back(rows.row(r));
  return encodings;
}

void DecisionSums::add_linear(Range classes, std::size_t dimension, std::span<const Encoding> encodings,
                              const std::function<void(GramBlock)>& multiply) {
  constexpr std::array kUnusedSigma{1.0};
  IMK_CHECK(classes.last <= classes_ && encodings.size() == images_);
  std::vector<float> part(classes.size() * images_);
  multiply({.dimension = dimension,
            .columns = encodings,
            .sigmas = kUnusedSigma,
            .out = part.data(),
            .row_stride = images_});
  for (std::size_t i = 0; i < part.size(); ++i) sums_[classes.first * images_ + i] += part[i];
}

void DecisionSums::add_run(const Matrix& coefficients, Range run, std::span<const float> kernel) {
  IMK_CHECK(coefficients.rows == classes_ && run.last <= coefficients.columns && kernel.size() == run.size() * images_);
  std::vector<float> part(sums_.size());
  multiply({.rows = classes_,
            .depth = run.size(),
            .columns = images_,
            .left = as_stored(coefficients.at(0) + run.first, coefficients.columns),
            .right = {kernel.data(), images_},
            .out = {part.data(), images_}});
  for (std::size_t i = 0; i < sums_.size(); ++i) sums_[i] += part[i];
}

Matrix DecisionSums::values(const std::vector<float>& biases) const {
  Matrix values(images_, classes_);
  for (std::size_t i = 0; i < images_; ++i) {
    for (std::size_t c = 0; c < classes_; ++c) values.at(i)[c] = static_cast<float>(sums_[c * images_ + i] + biases[c]);
  }
  return values;
}

void place_columns(const Matrix& values, const Indices& classes, Matrix& all) {
  IMK_CHECK(values.rows == all.rows && values.columns == classes.size());
  for (std::size_t r = 0; r < values.rows; ++r) {
    for (std::size_t c = 0; c < classes.size(); ++c) all.at(r)[classes[c]] = values.at(r)[c];
  }
}

}  // namespace imk
