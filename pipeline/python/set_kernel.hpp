#pragma once

#include "pipeline/model/encoder.hpp"
#include "pipeline/python/background.hpp"

namespace imk {

// A view of a row-major matrix, such as a NumPy array.
struct RowViews {
  std::span<const float> values;
  std::size_t columns = 0;

  [[nodiscard]] std::size_t size() const { return values.size() / columns; }
  [[nodiscard]] std::span<const float> rows(Range range) const {
    return values.subspan(range.first * columns, range.size() * columns);
  }
  [[nodiscard]] Encodings encodings() const;
};

// The IM kernel on descriptor sets in memory, by the steps that a run takes for imported descriptors. It has no
// whitening, axes or discriminative centers.
class SetKernel {
 public:
  SetKernel(const Options& options, std::size_t dimension);

  [[nodiscard]] std::size_t threads() const { return options_.threads; }
  [[nodiscard]] Vocabulary fit(const RowViews& descriptors, const StopCheck& check) const;
  // Returns a row for each set. `offsets` has the first descriptor of each set, and then the end of the last set.
  [[nodiscard]] Matrix encode(const Vocabulary& vocabulary, const RowViews& descriptors, const Indices& offsets,
                              const StopCheck& check) const;
  // The absolute sigma, from the training sets' encodings.
  [[nodiscard]] double sigma(const Vocabulary& vocabulary, const RowViews& encodings) const;
  // Writes the kernel values, rows x columns, to `out`, which must hold zeros.
  void gram(const Vocabulary& vocabulary, double sigma, const RowViews& rows, const RowViews& columns,
            std::span<float> out, const StopCheck& check) const;

 private:
  Options options_;
  Describer describer_;
};

}  // namespace imk
