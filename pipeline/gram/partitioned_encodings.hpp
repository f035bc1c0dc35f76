#pragma once

#include <memory>
#include <optional>

#include "mpi/world/shared_array.hpp"
#include "pipeline/arrays/large_array.hpp"
#include "pipeline/costs/workload.hpp"
#include "pipeline/model/encoder.hpp"
#include "pipeline/shards/workspace.hpp"

namespace imk {

// The encodings of some images, each on the one rank that selected it. Ranks take short runs of the shards in turn, and
// images in proportion to their threads. An image's place among them all is its row.
class PartitionedEncodings {
 public:
  static constexpr std::uint32_t kAbsent = UINT32_MAX;

  // Collective. Only the encodings of `features` are made.
  PartitionedEncodings(const Workspace& workspace, const Encoder& encoder, Images images, Indices features);

  [[nodiscard]] std::size_t size() const { return images_.size(); }
  // The number in the dataset of each row's image.
  [[nodiscard]] const std::vector<std::uint32_t>& images() const { return images_; }
  [[nodiscard]] bool has_features(const Indices& features) const { return std::ranges::includes(features_, features); }
  // None unless its own images ascend, and these are among them.
  [[nodiscard]] std::optional<Indices> rows_of(Images images) const;

  [[nodiscard]] const std::vector<std::uint32_t>& own_rows() const { return own_rows_; }
  [[nodiscard]] const Encoded& own_encodings() const { return own_encodings_; }
  [[nodiscard]] std::size_t owner(std::size_t row) const;
  // The row's position among this rank's own, or kAbsent.
  [[nodiscard]] std::uint32_t own_place(std::size_t row) const {
    const std::size_t place = turns_[row] - first_turn_;
    return place < own_rows_.size() ? static_cast<std::uint32_t>(place) : kAbsent;
  }

  // Collective. Lends these rows' encodings to every rank, through memory that a node shares. Valid until the next
  // call.
  Encoded fetch(std::span<const std::size_t> rows);
  // The most rows that one such call should ask for.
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
  std::vector<std::uint32_t> turns_;  // for each row, its place if those of all ranks lay end to end
  Indices starts_{0};                 // each rank's first turn, and the total last
  std::size_t first_turn_ = 0;
  std::vector<std::uint32_t> own_rows_;
  LargeArray own_values_;
  Encoded own_encodings_;
  std::size_t fetch_size_ = 0;
  std::unique_ptr<mpi::SharedArray<float>> fetched_;
};

// How many of these images are lent at a time.
double fetched_image_count(const Workload& work, double images);
// Bytes on a node for the encodings of this many images, and of those the part that is lent in shared memory.
double partitioned_encodings_memory(const Workload& work, double images);
double fetched_encodings_memory(const Workload& work, double images);

}  // namespace imk
