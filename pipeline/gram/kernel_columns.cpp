#include "pipeline/gram/kernel_columns.hpp"

#include <array>

#include "pipeline/arrays/parallel.hpp"
#include "pipeline/arrays/simd.hpp"

namespace imk {
namespace {

// One task computes this many local rows of this many columns.
constexpr std::size_t kTaskRows = 288, kTaskColumns = 512;
// About this fraction of a working set's columns is never needed in full.
constexpr double kIdleShare = 0.3;
constexpr std::uint64_t kLikelyAgain = std::uint64_t{1} << 62U;

// An odd number of cache lines, so that a row's values in different columns fall into different sets of the CPU's
// cache.
std::size_t stride_for(std::size_t rows) { return (divide_up(rows, kMaxLanes) | 1U) * kMaxLanes; }

}  // namespace

double column_task_bytes(double layers) { return kFloatBytes * layers * kTaskRows * kTaskColumns; }

double column_bytes(double rows, double kernels) {
  return kernels * kFloatBytes * static_cast<double>(stride_for(whole(rows) + 1)) + 2 * sizeof(std::uint64_t);
}

KernelColumns::KernelColumns(Job& job, const Encoder& encoder, PartitionedEncodings& rows, const KernelFamily& family,
                             std::size_t capacity, Progress& progress)
    : job_(job),
      encoder_(encoder),
      rows_(rows),
      family_(family),
      progress_(progress),
      whole_capacity_(family.whole != nullptr ? rows.size() : std::min(capacity, rows.size())),
      capacity_(whole_capacity_),
      stride_(stride_for(rows.local_rows().size())),
      values_(capacity_ * family.mixes.size() * stride_),
      places_(first_indices(rows.local_rows().size())),
      encodings_(rows.local_encodings()),
      held_rows_(rows.size()),
      slots_(rows.size(), kNoSlot) {
  if (family.whole != nullptr) cache_all(*family.whole);
}

void KernelColumns::cache_all(TiledGram& whole) {
  const Indices images = first_indices(rows_.size());
  const std::size_t kernels = family_.mixes.size();
  assign_slots(std::vector<Row>(images.begin(), images.end()));  // so that each row has the slot of its number
  std::fill_n(values_.data(), capacity_ * kernels * stride_, 0.0F);
  Indices owners;
  for (const std::size_t image : images) owners.push_back(rows_.owner(image));
  for (std::size_t kernel = 0; kernel < kernels; ++kernel) {
    const auto take = [&](std::size_t row, std::size_t first_column, std::span<const float> values) {
      float* first = values_.data() + (first_column * kernels + kernel) * stride_ + rows_.local_index(row);
      for (std::size_t c = 0; c < values.size(); ++c) first[c * kernels * stride_] = values[c];
    };
    whole.scatter_rows(family_.mixes[kernel], owners, take);
  }
}

void KernelColumns::hold_rows(Indices places) {
  const std::size_t all = rows_.local_rows().size(), stride = stride_for(places.size());
  std::array<std::int64_t, 2> sums{static_cast<std::int64_t>(places.size()),
                                   std::ranges::includes(places_, places) ? 0 : 1};
  job_.world.allreduce_sums(sums);
  const auto [held_rows, has_new_rows] = sums;
  held_rows_ = static_cast<std::size_t>(held_rows);
  const double held_fraction =
      job_.world.allreduce_max(static_cast<double>(stride) / static_cast<double>(stride_for(all)));
  capacity_ = std::min(rows_.size(), whole(static_cast<double>(whole_capacity_) / held_fraction));
  if (has_new_rows > 0) {
    for (const Slot& slot : std::exchange(used_, {})) slots_[slot.image] = kNoSlot;
  }
  Indices positions;
  for (const std::size_t place : places) positions.push_back(place_in(places_, place));
  // Compacts the columns in place, which is safe because no value moves to a higher address.
  for (std::size_t column = 0; column < used_.size() * family_.mixes.size(); ++column) {
    const float* from = values_.data() + column * stride_;
    float* to = values_.data() + column * stride;
    for (std::size_t i = 0; i < positions.size(); ++i) to[i] = from[positions[i]];
  }
  stride_ = stride;
  places_ = std::move(places);
  encodings_ = rows_.local_encodings().subset(places_);
}

// Working sets cycle through the free coefficients, so the most recently used of these columns is needed last.
void KernelColumns::touch(Row image, bool likely_again) {
  ++clock_;
  used_[slots_[image]].priority = likely_again ? kLikelyAgain - clock_ : clock_;
}

std::vector<Row> KernelColumns::missing(std::span<const std::span<const Row>> images) const {
  std::vector<Row> absent;
  for (const auto& some : images) {
    std::ranges::copy_if(some, std::back_inserter(absent), [&](Row image) { return slots_[image] == kNoSlot; });
  }
  return sorted_set(std::move(absent));
}

Encoded KernelColumns::fetch(std::span<const Row> images) {
  if (!std::includes(fetched_images_.begin(), fetched_images_.end(), images.begin(), images.end())) {
    fetched_images_.assign(images.begin(), images.end());
    fetched_ = rows_.fetch(fetched_images_);
  }
  Indices places;
  for (const Row image : images) places.push_back(place_in(fetched_images_, image));
  return fetched_.subset(places);
}

void KernelColumns::assign_slots(std::span<const Row> images) {
  const std::size_t fresh = std::min(images.size(), capacity_ - used_.size());
  Indices slots;
  if (fresh < images.size()) {
    slots = first_indices(used_.size());
    const std::size_t evicted = images.size() - fresh;
    const auto lower = [&](std::size_t a, std::size_t b) { return used_[a].priority < used_[b].priority; };
    std::nth_element(slots.data(), slots.data() + evicted - 1, slots.data() + slots.size(), lower);
    slots.resize(evicted);
    for (const std::size_t slot : slots) slots_[used_[slot].image] = kNoSlot;
  }
  for (std::size_t i = 0; i < fresh; ++i) slots.push_back(used_.size() + i);
  used_.resize(used_.size() + fresh);
  for (std::size_t i = 0; i < images.size(); ++i) {
    used_[slots[i]] = {images[i], ++clock_};
    slots_[images[i]] = static_cast<std::uint32_t>(slots[i]);
  }
}

std::size_t KernelColumns::load(std::span<const Row> images) {
  const auto timer = job_.time("gram", /*brief=*/true);
  images = images.first(std::min({images.size(), capacity_, rows_.fetch_size()}));
  const Encoded encodings = fetch(images);
  assign_slots(images);
  const std::size_t held = places_.size(), kernels = family_.mixes.size();
  const auto column_at = [&](std::size_t c, std::size_t kernel) {
    return values_.data() + (slots_[images[c]] * kernels + kernel) * stride_;
  };
  const std::size_t rows_per_task =
      round_up(divide_up(held + 1, std::max(thread_count(), divide_up(held + 1, kTaskRows))), kMaxLanes);
  const auto row_runs = runs_of(held, rows_per_task), column_runs = runs_of(images.size(), kTaskColumns);
  parallel_for(row_runs.size() * column_runs.size(), [&](std::size_t task) {
    const Range rows = row_runs[task % row_runs.size()], columns = column_runs[task / row_runs.size()];
    const auto layers = encoder_.block(family_.terms, encodings, columns, encodings_, rows);
    for (std::size_t kernel = 0; kernel < kernels; ++kernel) {
      for (std::size_t c = 0; c < columns.size(); ++c) {
        float* column = column_at(columns.first + c, kernel);
        mix_layers(family_.mixes[kernel], &layers[c * rows.size()], columns.size() * rows.size(),
                   {column + rows.first, rows.size()});
        if (rows.last == held) std::fill(column + held, column + stride_, 0.0F);
      }
    }
    progress_.advance(0);
  });
  computed_ += images.size() * held;
  return images.size();
}

void KernelColumns::prepare(std::span<const std::span<const Row>> sets) {
  const std::vector<Row> absent = missing(sets);
  if (absent.empty() || !has_room_for(absent.size())) return;
  std::size_t block_entries = 0;
  for (const auto& set : sets) {
    const auto columns = std::count_if(set.begin(), set.end(), [&](Row image) { return slots_[image] == kNoSlot; });
    // Even a few local rows of a block cost a whole SIMD vector.
    block_entries += static_cast<std::size_t>(columns) * std::max(set.size(), kMaxLanes * job_.world.size());
  }
  if (static_cast<double>(block_entries) < kIdleShare * static_cast<double>(absent.size() * held_rows_)) return;
  for (std::span<const Row> rest = absent; !rest.empty();) rest = rest.subspan(load(rest));
}

void KernelColumns::compute_entries(const BlockRequest& request, std::span<const Row> images,
                                    const Encoded& encodings) const {
  Indices columns, positions;
  for (std::size_t c = 0; c < request.columns.size() && !request.places.empty(); ++c) {
    const Row image = request.columns[c];
    if (slots_[image] != kNoSlot || image < images.front() || image > images.back()) continue;
    columns.push_back(c);
    positions.push_back(place_in(images, image));
  }
  if (columns.empty()) return;
  const std::size_t rows = request.places.size();
  const auto layers = encoder_.block(family_.terms, encodings.subset(positions), {0, columns.size()},
                                     rows_.local_encodings().subset(request.places), {0, rows});
  std::vector<float> values(columns.size() * rows);
  mix_layers(family_.mixes[request.kernel], layers.data(), values.size(), values);
  for (std::size_t r = 0; r < rows; ++r) {
    for (std::size_t c = 0; c < columns.size(); ++c)
      request.out[r * request.stride + columns[c]] = values[c * rows + r];
  }
  progress_.advance(0);
}

// Copies kMaxLanes columns at a time down all rows, so that the CPU prefetches each column and each write fills a cache
// line.
void KernelColumns::copy_entries(const BlockRequest& request) const {
  // Any cached column; fills the padding, and the columns that are computed afterwards.
  const float* stand_in = nullptr;
  for (std::size_t c = 0; c < request.columns.size() && stand_in == nullptr; ++c) {
    stand_in = column(request.columns[c], request.kernel);
  }
  if (stand_in == nullptr || request.places.empty()) return;
  Indices positions;
  for (const std::size_t place : request.places) positions.push_back(place_in(places_, place));
  for (const Range run : runs_of(request.columns.size(), kMaxLanes)) {
    std::array<const float*, kMaxLanes> from{};
    for (std::size_t c = 0; c < run.size(); ++c) from[c] = column(request.columns[run.first + c], request.kernel);
    std::replace(from.begin(), from.end(), static_cast<const float*>(nullptr), stand_in);
    float* out = request.out + run.first;
    for (const std::size_t position : positions) {
#pragma GCC unroll 16
      for (std::size_t c = 0; c < kMaxLanes; ++c) out[c] = from[c][position];
      out += request.stride;
    }
  }
}

void KernelColumns::fill(const std::vector<BlockRequest>& requests) {
  parallel_for(requests.size(), [&](std::size_t i) { copy_entries(requests[i]); });
  std::vector<std::span<const Row>> sets;
  sets.reserve(requests.size());
  for (const BlockRequest& request : requests) sets.push_back(request.columns);
  const std::vector<Row> absent = missing(sets);
  if (absent.empty()) return;
  const auto timer = job_.time("gram", /*brief=*/true);
  for (const Range run : runs_of(absent.size(), rows_.fetch_size())) {
    const auto images = std::span(absent).subspan(run.first, run.size());
    const Encoded encodings = fetch(images);
    parallel_for(requests.size(), [&](std::size_t i) { compute_entries(requests[i], images, encodings); });
  }
}

double KernelColumns::largest_value() const {
  if (family_.whole == nullptr) return job_.world.allreduce_max(largest_on_diagonal());
  double largest = std::numeric_limits<float>::min();
  for (const float value : std::span(values_.data(), capacity_ * family_.mixes.size() * stride_)) {
    largest = std::max<double>(largest, std::abs(value));
  }
  return job_.world.allreduce_max(largest);
}

// Only positive definite kernels are computed column by column, and their largest value is on the diagonal.
double KernelColumns::largest_on_diagonal() const {
  const auto timer = job_.time("gram");
  const auto runs = runs_of(rows_.local_rows().size(), kMaxLanes);
  std::vector<double> largest(runs.size() + 1, std::numeric_limits<float>::min());
  parallel_for(runs.size(), [&](std::size_t i) {
    const std::size_t side = runs[i].size();
    const auto layers =
        encoder_.block(family_.terms, rows_.local_encodings(), runs[i], rows_.local_encodings(), runs[i]);
    std::vector<float> values(side * side);
    for (const LayerMix& mix : family_.mixes) {
      mix_layers(mix, layers.data(), values.size(), values);
      for (std::size_t r = 0; r < side; ++r) largest[i] = std::max<double>(largest[i], values[r * side + r]);
    }
  });
  return *std::max_element(largest.begin(), largest.end());
}

}  // namespace imk
