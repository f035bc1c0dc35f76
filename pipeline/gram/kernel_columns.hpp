#pragma once

#include "pipeline/gram/partitioned_encodings.hpp"
#include "pipeline/gram/tiled_gram.hpp"
#include "pipeline/runtime/progress.hpp"
#include "pipeline/svm/smo/smo_rows.hpp"

namespace imk {

// Some kernels that one pass over a pair of images yields together: each is a mix of the terms' layers.
struct KernelFamily {
  KernelTerms terms;
  std::vector<LayerMix> mixes;
  // The rows' layers, if they are known. Every column is then cached from the start, and no encoding is needed.
  TiledGram* whole = nullptr;
};

// The values of one kernel between this rank's rows `places` and the rows `columns`, a row every `stride` floats.
// A row has room up to a multiple of kMaxLanes, which is left with finite numbers.
struct BlockRequest {
  std::size_t kernel = 0;
  Indices places;
  std::span<const Row> columns;
  float* out = nullptr;
  std::size_t stride = 0;
};

// Columns of the Gram matrices of spread images, in this rank's own rows. An image is named by its row.
// They are computed on first use, and cached.
// They can be narrowed to some of those rows, and the cache then has room for more.
// Every rank caches the same columns, so whatever computes any is collective. No value depends on what is cached.
class KernelColumns {
 public:
  // Collective. `capacity` is the number of columns to cache, and `progress` is told whenever a piece of work ends.
  KernelColumns(Job& job, const Encoder& encoder, PartitionedEncodings& rows, const KernelFamily& family,
                std::size_t capacity, Progress& progress);

  // Null if it is not cached. It is padded with finite numbers to a multiple of kMaxLanes.
  [[nodiscard]] const float* column(Row image, std::size_t kernel) const {
    return slots_[image] == kNoSlot ? nullptr
                                    : values_.data() + (slots_[image] * family_.mixes.size() + kernel) * stride_;
  }

  // Collective. From now on, columns hold only these of this rank's rows, which ascend. The cached ones stay if every
  // rank's rows were among those that they held.
  void hold_rows(Indices places);
  [[nodiscard]] const Indices& places() const { return places_; }
  // On all ranks.
  [[nodiscard]] std::size_t held_rows() const { return held_rows_; }
  [[nodiscard]] std::size_t capacity() const { return capacity_; }
  // Whether this many more columns would evict none.
  [[nodiscard]] bool has_room_for(std::size_t count) const { return used_.size() + count <= capacity_; }
  // Notes a use of the column. Those that are not `likely_again` are evicted first.
  void touch(Row image, bool likely_again);
  // Collective. Caches the first of these images, none of which is yet; as many as make a batch. Returns how many.
  std::size_t load(std::span<const Row> images);
  // Those of `images` that are not cached, ascending and each once.
  [[nodiscard]] std::vector<Row> missing(std::span<const std::span<const Row>> images) const;

  // Collective. Caches the columns of these working sets, if there is room and their blocks alone would not be cheaper.
  void prepare(std::span<const std::span<const Row>> sets);
  // Collective. All ranks ask for the same columns. Values that are not cached are computed, and not kept.
  void fill(const std::vector<BlockRequest>& requests);

  // The largest value that any of the kernels takes. Collective.
  [[nodiscard]] double largest_value() const;
  // Collective. As many whole columns as hold the values that were computed for the cache so far.
  [[nodiscard]] std::size_t computed() const { return divide_up(job_.world.allreduce_sum(computed_), rows_.size()); }

 private:
  static constexpr std::uint32_t kNoSlot = UINT32_MAX;

  struct Slot {
    Row image = 0;
    std::uint64_t priority = 0;  // the lowest is evicted first
  };

  void cache_all(TiledGram& whole);
  [[nodiscard]] double largest_on_diagonal() const;
  Encoded fetch(std::span<const Row> images);
  void assign_slots(std::span<const Row> images);
  void copy_entries(const BlockRequest& request) const;
  void compute_entries(const BlockRequest& request, std::span<const Row> images, const Encoded& encodings) const;

  Job& job_;
  const Encoder& encoder_;
  PartitionedEncodings& rows_;
  const KernelFamily& family_;
  Progress& progress_;
  std::size_t whole_capacity_, capacity_, stride_;
  LargeArray values_;
  Indices places_;
  Encoded encodings_;  // of those rows
  std::size_t held_rows_;
  std::vector<std::uint32_t> slots_;  // for each row
  std::vector<Slot> used_;
  std::uint64_t clock_ = 0;
  std::size_t computed_ = 0;  // values, on this rank
  Indices fetched_images_;    // ascending
  Encoded fetched_;
};

// What a cached column takes on a rank with this many rows.
double column_bytes(double rows, double kernels);
// What a thread takes while it computes columns.
double column_task_bytes(double layers);

}  // namespace imk
