#include "pipeline/gram/partitioned_encodings.hpp"

#include <numeric>

#include "pipeline/arrays/parallel.hpp"
#include "pipeline/model/svm_set.hpp"
#include "pipeline/runtime/progress.hpp"

namespace imk {
namespace {

constexpr std::size_t kImagesPerRead = 16;

// Large fetches save collectives, and let an SMO round reuse the encodings for its columns. The least size is one run
// of support vectors, in which each image also has a coefficient for each class.
double fetched_images(double encoding_bytes, double classes, double memory, double shared_memory) {
  constexpr double kMost = 8192, kMostBytes = 128 << 20, kMostShare = 1.0 / 32;
  const double bytes = std::min({kMostBytes, kMostShare * memory, shared_memory / 4});
  return std::clamp<double>(bytes / (encoding_bytes + kFloatBytes * classes), kSupportRun, kMost);
}

}  // namespace

PartitionedEncodings::PartitionedEncodings(const Workspace& workspace, const Encoder& encoder, Images images,
                                           Indices features)
    : world_(workspace.job.world),
      store_(workspace.store),
      encoder_(encoder),
      features_(std::move(features)),
      images_(images.begin(), images.end()),
      global_index_(images.size()) {
  Job& job = workspace.job;
  const auto timer = job.time("select");
  const std::size_t threads = whole(job.threads());
  for (std::size_t rank = 0, before = 0; rank < world_.size(); ++rank) {
    before += job.rank_threads[rank];
    starts_.push_back(images.size() * before / threads);
  }
  // Consecutive images in the shards often have one class. The round-robin order divides each class among the ranks.
  const Indices order = store_.stored_order(images);
  const auto runs = runs_of(order.size(), kImagesPerRead);
  first_index_ = starts_[world_.rank()];
  Indices local;
  std::uint32_t index = 0;
  for (std::size_t first = 0; first < world_.size(); ++first) {
    for (std::size_t run = first; run < runs.size(); run += world_.size()) {
      for (std::size_t i = runs[run].first; i < runs[run].last; ++i, ++index) {
        global_index_[order[i]] = index;
        if (index >= first_index_ && index < starts_[world_.rank() + 1]) local.push_back(order[i]);
      }
    }
  }
  local_rows_.assign(local.begin(), local.end());
  Indices offsets{0};
  for (const std::size_t row : local) offsets.push_back(offsets.back() + floats_of(row));
  local_values_ = LargeArray(offsets.back());
  local_encodings_.features.resize(encoder_.size());
  for (std::size_t i = 0; i < local.size(); ++i)
    add_views(local[i], local_values_.data() + offsets[i], local_encodings_);
  if (features_.empty()) return;
  const double encoding_bytes = images.empty() ? 1 : kFloatBytes * static_cast<double>(floats_of(0));
  const auto classes = static_cast<double>(workspace.class_count());
  fetch_size_ = whole(fetched_images(encoding_bytes, classes, job.memory, job.shared_memory));

  Progress progress(job, "selecting", images.size());
  const auto groups = groups_of(local, kImagesPerRead);
  parallel_for(groups.size(), [&](std::size_t group) {
    store_.read(images, groups[group], [&](std::size_t row, const StoredImage& image) {
      const std::size_t place = local_index(row);
      encoder_.encode(image, features_, [&](std::size_t f) {
        const Encoding encoding = local_encodings_.features[f][place];
        return std::span(local_values_.data() + (encoding.data() - local_values_.data()), encoding.size());
      });
    });
    progress.advance(groups[group].size());
  });
  progress.finish();
}

std::optional<Indices> PartitionedEncodings::rows_of(Images images) const {
  if (!std::ranges::is_sorted(images_)) return std::nullopt;
  Indices rows;
  for (const std::size_t image : images) {
    rows.push_back(place_in(images_, static_cast<std::uint32_t>(image)));
    if (rows.back() == size() || images_[rows.back()] != image) return std::nullopt;
  }
  return rows;
}

std::size_t PartitionedEncodings::owner(std::size_t row) const {
  return place_in(starts_, global_index_[row] + std::size_t{1}) - 1;
}

std::size_t PartitionedEncodings::floats_of(std::size_t row, std::size_t feature) const {
  return encoder_.encoding_floats(feature, store_.count(images_[row], encoder_.stored_type_of(feature)));
}

std::size_t PartitionedEncodings::floats_of(std::size_t row) const {
  std::size_t floats = 0;
  for (const std::size_t f : features_) floats += floats_of(row, f);
  return floats;
}

void PartitionedEncodings::add_views(std::size_t row, const float* values, Encoded& to) const {
  for (Encodings& encodings : to.features) encodings.emplace_back();
  for (const std::size_t f : features_) {
    to.features[f].back() = {values, floats_of(row, f)};
    values += to.features[f].back().size();
  }
}

Encoded PartitionedEncodings::fetch(std::span<const std::size_t> rows) {
  if (world_.size() == 1) {
    Indices places;
    for (const std::size_t row : rows) places.push_back(local_index(row));
    return local_encodings_.subset(places);
  }
  // Each node's encodings lie together, so that one all-gather completes them.
  Indices nodes, node_starts(world_.nodes() + 1);
  for (const std::size_t row : rows) {
    nodes.push_back(world_.node_of(owner(row)));
    node_starts[nodes.back() + 1] += floats_of(row);
  }
  std::partial_sum(node_starts.begin(), node_starts.end(), node_starts.begin());
  if (!fetched_ || fetched_->values().size() < node_starts.back()) {
    const std::size_t usual = rows.empty() ? 0 : std::min(fetch_size_, size()) * floats_of(rows[0]);
    fetched_.reset();
    fetched_ = std::make_unique<mpi::SharedArray<float>>(world_, std::max(usual, node_starts.back()));
  } else {
    fetched_->publish();  // waits until no rank reads the previous encodings
  }

  Encoded views{std::vector<Encodings>(encoder_.size())};
  std::vector<std::pair<std::size_t, float*>> local;  // rows, and where they go
  Indices ends = node_starts;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    float* values = fetched_->values().data() + ends[nodes[i]];
    ends[nodes[i]] += floats_of(rows[i]);
    add_views(rows[i], values, views);
    if (local_index(rows[i]) != kAbsent) local.emplace_back(rows[i], values);
  }
  parallel_for(local.size(), [&](std::size_t i) {
    const auto [row, values] = local[i];
    std::copy_n(local_encodings_.features[features_[0]][local_index(row)].data(), floats_of(row), values);
  });
  fetched_->merge(node_starts);
  return views;
}

double fetched_image_count(const Workload& work, double images) {
  return std::min(images, fetched_images(work.encoding_bytes(), work.classes, work.memory, work.shared_memory));
}

double fetched_encodings_memory(const Workload& work, double images) {
  return work.nodes * work.ranks_per_node == 1 ? 0 : fetched_image_count(work, images) * work.encoding_bytes();
}

double partitioned_encodings_memory(const Workload& work, double images) {
  const double views = static_cast<double>(work.features.size() * sizeof(Encoding) + 3 * sizeof(std::size_t));
  return images / work.nodes * (work.encoding_bytes() + views) + fetched_encodings_memory(work, images);
}

}  // namespace imk
