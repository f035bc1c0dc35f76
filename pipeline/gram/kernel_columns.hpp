#pragma once

#include "pipeline/gram/partitioned_encodings.hpp"
#include "pipeline/gram/tiled_gram.hpp"
#include "pipeline/runtime/progress.hpp"
#include "pipeline/svm/smo/smo_rows.hpp"

namespace imk {

// Several kernels that are computed in one pass over a pair of images. Each is a weighted sum of the terms' layers.
struct KernelFamily {
  KernelTerms terms;
  std::vector<LayerMix> mixes;
  // The Gram matrices, if they are already computed. Every column is then cached at once, and no encoding is needed.
  TiledGram* whole = nullptr;
};

// Asks for one kernel's values between the local rows `places` and the global rows `columns`. Rows of `out` are
// `stride` floats apart. Each needs room up to a multiple of kMaxLanes, and that padding is left with finite numbers.
struct BlockRequest {
  std::size_t kernel = 0;
  Indices places;
  std::span<const Row> columns;
  float* out = nullptr;
  std::size_t stride = 0;
};

// A cache of Gram matrix columns, which are computed on first use. An image is identified by its global row. Each rank
// holds its local rows of every cached column, or only the active ones, which makes room for more columns. All ranks
// cache the same columns, so every method that computes columns is collective. No value depends on what is cached.
class KernelColumns {
 public:
  // Collective. `capacity` is the number of columns to cache, and `progress` is told whenever a piece of work ends.
  KernelColumns(Job& job, const Encoder& encoder, PartitionedEncodings& rows, const KernelFamily& family,
                std::size_t capacity, Progress& progress);

  // Null if the column is not cached. A column is padded with finite numbers to a multiple of kMaxLanes.
  [[nodiscard]] const float* column(Row image, std::size_t kernel) const {
    return slots_[image] == kNoSlot ? nullptr
                                    : values_.data() + (slots_[image] * family_.mixes.size() + kernel) * stride_;
  }

  // Collective. Restricts the columns to these ascending local rows. The cache is emptied if any rank adds a row.
  void hold_rows(Indices places);
  [[nodiscard]] const Indices& places() const { return places_; }
  // The number of rows that a column holds, summed over the ranks.
  [[nodiscard]] std::size_t held_rows() const { return held_rows_; }
  [[nodiscard]] std::size_t capacity() const { return capacity_; }
  // Whether this many more columns would evict none.
  [[nodiscard]] bool has_room_for(std::size_t count) const { return used_.size() + count <= capacity_; }
  // Notes a use of the column. Columns that are not `likely_again` are evicted first.
  void touch(Row image, bool likely_again);
  // Collective. Caches the columns of a prefix of `images`, and returns its length. None may be cached already.
  std::size_t load(std::span<const Row> images);
  // The images in these lists whose columns are not cached, ascending and each once.
  [[nodiscard]] std::vector<Row> missing(std::span<const std::span<const Row>> images) const;

  // Collective. Caches the columns of these working sets, if they fit and computing only the blocks is not cheaper.
  void prepare(std::span<const std::span<const Row>> sets);
  // Collective. All ranks ask for the same columns. Values that are not cached are computed, and not kept.
  void fill(const std::vector<BlockRequest>& requests);

  // Collective. The largest value of any of the kernels.
  [[nodiscard]] double largest_value() const;
  // Collective. The kernel values computed for the cache so far, in units of full columns.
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
  Encoded encodings_;  // of the rows in `places_`
  std::size_t held_rows_;
  std::vector<std::uint32_t> slots_;  // for each global row, the slot of its column, or kNoSlot
  std::vector<Slot> used_;
  std::uint64_t clock_ = 0;
  std::size_t computed_ = 0;  // kernel values, on this rank
  Indices fetched_images_;    // ascending
  Encoded fetched_;
};

// Bytes of a cached column on a rank with this many rows.
double column_bytes(double rows, double kernels);
// Bytes that a thread needs while it computes columns.
double column_task_bytes(double layers);

}  // namespace imk
