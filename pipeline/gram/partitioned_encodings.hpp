#pragma once

#include <memory>
#include <optional>

#include "mpi/world/shared_array.hpp"
#include "pipeline/arrays/large_array.hpp"
#include "pipeline/costs/workload.hpp"
#include "pipeline/model/encoder.hpp"
#include "pipeline/shards/workspace.hpp"

namespace imk {

// The encodings of some images, each held by the rank that computed it. Short runs of the shards go to the ranks
// round-robin, and a rank gets images in proportion to its threads. An image's row is its position in `images`.
class PartitionedEncodings {
 public:
  static constexpr std::uint32_t kAbsent = UINT32_MAX;

  // Collective. Only the encodings of `features` are made.
  PartitionedEncodings(const Workspace& workspace, const Encoder& encoder, Images images, Indices features);

  [[nodiscard]] std::size_t size() const { return images_.size(); }
  // The number in the dataset of each row's image.
  [[nodiscard]] const std::vector<std::uint32_t>& images() const { return images_; }
  [[nodiscard]] bool has_features(const Indices& features) const { return std::ranges::includes(features_, features); }
  // The rows of `images`. Empty unless all of them are held here, and the images held here ascend.
  [[nodiscard]] std::optional<Indices> rows_of(Images images) const;

  [[nodiscard]] const std::vector<std::uint32_t>& local_rows() const { return local_rows_; }
  [[nodiscard]] const Encoded& local_encodings() const { return local_encodings_; }
  [[nodiscard]] std::size_t owner(std::size_t row) const;
  // The row's index among this rank's rows, or kAbsent.
  [[nodiscard]] std::uint32_t local_index(std::size_t row) const {
    const std::size_t place = global_index_[row] - first_index_;
    return place < local_rows_.size() ? static_cast<std::uint32_t>(place) : kAbsent;
  }

  // Collective. Replicates these rows' encodings on every node, in shared memory. Valid until the next call.
  Encoded fetch(std::span<const std::size_t> rows);
  // The most rows that one call of `fetch` should ask for.
  [[nodiscard]] std::size_t fetch_size() const { return fetch_size_; }

 private:
  [[nodiscard]] std::size_t floats_of(std::size_t row, std::size_t feature) const;
  [[nodiscard]] std::size_t floats_of(std::size_t row) const;
  // Appends the views of a row whose encodings lie end to end from `values`.
  void add_views(std::size_t row, const float* values, Encoded& to) const;

  mpi::World& world_;
  const FeatureStore& store_;
  const Encoder& encoder_;
  Indices features_;
  std::vector<std::uint32_t> images_;
  std::vector<std::uint32_t> global_index_;  // of each row, when the ranks' rows are concatenated in rank order
  Indices starts_{0};                        // each rank's first global index, and then the total
  std::size_t first_index_ = 0;
  std::vector<std::uint32_t> local_rows_;
  LargeArray local_values_;
  Encoded local_encodings_;
  std::size_t fetch_size_ = 0;
  std::unique_ptr<mpi::SharedArray<float>> fetched_;
};

// How many of these images are fetched at a time.
double fetched_image_count(const Workload& work, double images);
// Bytes per node for the encodings of this many images: in all, and in shared memory for `fetch`.
double partitioned_encodings_memory(const Workload& work, double images);
double fetched_encodings_memory(const Workload& work, double images);

}  // namespace imk
