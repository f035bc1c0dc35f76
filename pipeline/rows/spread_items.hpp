#pragma once

#include <memory>

#include "mpi/shared_array.hpp"
#include "pipeline/arrays/large_array.hpp"
#include "pipeline/model/encoder.hpp"
#include "pipeline/rows/workload.hpp"
#include "pipeline/rows/workspace.hpp"

namespace imk {

// The items of some images, each on the one rank that selected it. Ranks take short runs of the shards in turn, and
// images in proportion to their threads. Images are named by their numbers in the dataset.
class SpreadItems {
 public:
  static constexpr std::uint32_t kAbsent = UINT32_MAX;

  // Collective. Only the items of `features` are made.
  SpreadItems(const Workspace& workspace, const Encoder& encoder, Images images, Indices features);

  [[nodiscard]] std::size_t size() const { return starts_.back(); }
  [[nodiscard]] bool holds(Images images, const Indices& features) const;
  [[nodiscard]] const std::vector<std::uint32_t>& own_images() const { return own_images_; }
  [[nodiscard]] const Encoded& own_items() const { return own_items_; }
  [[nodiscard]] std::size_t owner(std::size_t image) const;
  // The image's position among this rank's own, or kAbsent.
  [[nodiscard]] std::uint32_t own_place(std::size_t image) const {
    const std::size_t place = turns_[image] - starts_[world_.rank()];
    return place < own_images_.size() ? static_cast<std::uint32_t>(place) : kAbsent;
  }

  // Collective. Lends these images' items to every rank, through memory that a node shares. Valid until the next call.
  Encoded fetch(Images images);
  // The most images that one such call should ask for.
  [[nodiscard]] std::size_t fetch_size() const { return fetch_size_; }

 private:
  [[nodiscard]] std::size_t floats_of(std::size_t image) const;
  // Appends the views of an image whose items lie end to end from `values`.
  void add_views(std::size_t image, const float* values, Encoded& to) const;

  mpi::World& world_;
  const FeatureStore& store_;
  const Encoder& encoder_;
  Indices features_;
  std::vector<std::uint32_t> turns_;  // for each image of the dataset, its place among those of all ranks
  Indices starts_{0};                 // each rank's first turn, and the total last
  std::vector<std::uint32_t> own_images_;
  LargeArray own_values_;
  Encoded own_items_;
  std::size_t fetch_size_ = 0;
  std::unique_ptr<mpi::SharedArray<float>> lent_;
};

// How many of these images are lent at a time.
double lent_images(const Workload& work, double images);
// Bytes on a node for the items of this many images, and of those the part that is lent in shared memory.
double spread_items_memory(const Workload& work, double images);
double lent_items_memory(const Workload& work, double images);

}  // namespace imk
