#pragma once

#include "pipeline/gram/feature_map.hpp"
#include "pipeline/gram/kernel_source.hpp"
#include "pipeline/svm/linear/near_rows.hpp"

namespace imk {

// The FeatureMap's features of some images, in 8 bits. Each row stays on the rank that read its image. Rows are
// numbered by their positions in `images`. The constructor is collective.
class FeatureRows {
 public:
  // The images that a thread turns into features at a time.
  static constexpr std::size_t kImagesAtOnce = 192;

  FeatureRows(KernelSource& source, Images images, const KernelTerms& terms, const Landmarks& landmarks);

  [[nodiscard]] const FeatureMap& map() const { return map_; }
  // The hash of everything that the features depend on, except for the images.
  [[nodiscard]] const io::Key& key() const { return key_; }
  // The training data of all rows except `left_out`, which must ascend.
  [[nodiscard]] LinearData data(const Targets& labels, Images left_out) const;
  // Collective. The features of this many evenly spaced rows, or of all.
  [[nodiscard]] Matrix sample(std::size_t count) const;
  // Collective. The outputs of linear SVMs, ascending `rows` x the rows of `weights`, on the root.
  [[nodiscard]] Matrix outputs(Images rows, const Matrix& weights) const;

 private:
  // The local indices of this rank's rows that are in `rows`, or if `among` is false, that are not.
  [[nodiscard]] Indices local_indices(Images rows, bool among) const;

  Job& job_;
  std::size_t size_;
  io::Key key_;
  FeatureMap map_;
  Indices numbers_;  // the global index of each local row
  RoundedRows rows_;
  double largest_step_ = 0;
};

}  // namespace imk
