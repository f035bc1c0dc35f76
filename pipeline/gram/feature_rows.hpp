#pragma once

#include "pipeline/gram/feature_map.hpp"
#include "pipeline/gram/kernel_source.hpp"
#include "pipeline/svm/linear/near_rows.hpp"

namespace imk {

// The features of any number of images, in 8 bits. Each image's stay on the rank that read it from its shard. Rows are
// numbered by their positions in `images`. The constructor is collective, and so are the methods that say so.
class FeatureRows {
 public:
  // The images that a thread turns into features at a time.
  static constexpr std::size_t kImagesAtOnce = 192;

  FeatureRows(KernelSource& source, Images images, const KernelTerms& terms, const Landmarks& landmarks);

  [[nodiscard]] const FeatureMap& map() const { return map_; }
  // Names the features of any one image.
  [[nodiscard]] const io::Key& key() const { return key_; }
  // For training on all rows but those that are `left_out`, which ascend.
  [[nodiscard]] LinearData data(const Targets& labels, Images left_out) const;
  // Collective. The features of this many evenly spaced rows, or of all.
  [[nodiscard]] Matrix sample(std::size_t count) const;
  // Collective. Some ascending rows x the rows of `weights`, on the first rank.
  [[nodiscard]] Matrix outputs(Images rows, const Matrix& weights) const;

 private:
  // The places among this rank's rows of those that are among `rows`, or of those that are not.
  [[nodiscard]] Indices own_places(Images rows, bool among) const;

  Job& job_;
  std::size_t size_;
  io::Key key_;
  FeatureMap map_;
  Indices numbers_;  // of this rank's rows
  RoundedRows rows_;
  double largest_step_ = 0;
};

}  // namespace imk
