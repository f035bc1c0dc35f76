#include "pipeline/gram/feature_rows.hpp"

#include "mpi/communicator/partition.hpp"
#include "mpi/communicator/tables.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/arrays/simd.hpp"
#include "pipeline/runtime/progress.hpp"

namespace imk {
namespace {

using NumberedRow = mpi::Keyed<std::vector<float>>;

Matrix in_order(std::vector<NumberedRow> rows, std::size_t columns) {
  std::ranges::sort(rows, {}, &NumberedRow::key);
  Matrix matrix(rows.size(), columns);
  for (std::size_t r = 0; r < rows.size(); ++r) std::ranges::copy(rows[r].value, matrix.at(r));
  return matrix;
}

Bytes rounded_features(const FeatureMap& map, const Encoded& encodings) {
  RoundedRows rows(encodings.size(), map.columns());
  const std::size_t even = divide_up(encodings.size(), divide_up(encodings.size(), FeatureRows::kImagesAtOnce));
  for (const Range images : runs_of(encodings.size(), round_up(even, kMaxLanes))) {
    const Matrix features = map.features(encodings, images);
    for (std::size_t r = 0; r < features.rows; ++r) rows.set(images.first + r, features.row(r));
  }
  const auto bytes = rows.bytes({0, rows.size()});
  return {bytes.begin(), bytes.end()};
}

}  // namespace

// Batches are never rebalanced, since a rank's rows also fix its work in every step of the solver. Consecutive batches
// go to different ranks, which mixes the classes of a sorted corpus.
FeatureRows::FeatureRows(KernelSource& source, Images images, const KernelTerms& terms, const Landmarks& landmarks)
    : job_(source.job()),
      size_(images.size()),
      key_(source.key(landmarks.whole, terms).with(source.workspace().contents(landmarks.pooled), "features")),
      map_(source.workspace(), source.encoder(), terms, landmarks) {
  const auto timer = job_.time("gram");
  const Workspace& workspace = source.workspace();
  const Batches batches = workspace.store.batches(job_.world, images, stream_batch_size(images.size()));
  const Tasks tasks = batches.tasks("kernel rows");
  const Indices ranks =
      mpi::assign_tasks(tasks.costs, std::vector<double>(job_.rank_threads.begin(), job_.rank_threads.end()));
  Indices local, starts;  // this rank's batches, and the local index of each batch's first row
  for (std::size_t batch = 0; batch < ranks.size(); ++batch) {
    if (ranks[batch] != job_.world.rank()) continue;
    local.push_back(batch);
    starts.push_back(numbers_.size());
    numbers_.insert(numbers_.end(), batches[batch].begin(), batches[batch].end());
  }

  rows_ = RoundedRows(numbers_.size(), map_.columns());
  Progress progress(job_, tasks.title, images.size());
  parallel_for(local.size(), [&](std::size_t i) {
    const auto positions = batches[local[i]];
    const Bytes bytes = source.journal().remember(key_.with(workspace.contents(pick(images, positions))), [&] {
      EncodedBatch batch(source.encoder(), terms);
      {
        const auto selecting = job_.time("select", /*brief=*/true);
        workspace.store.read(images, positions, [&](auto /*position*/, const auto& image) { batch.add(image); });
      }
      return rounded_features(map_, batch.views);
    });
    std::ranges::copy(bytes, rows_.bytes({starts[i], starts[i] + positions.size()}).begin());
    progress.advance(positions.size());
  });
  progress.finish();
  largest_step_ = job_.world.allreduce_max(rows_.largest_step());
}

Indices FeatureRows::local_indices(Images rows, bool among) const {
  Indices places = first_indices(numbers_.size());
  std::erase_if(places, [&](std::size_t place) { return std::ranges::binary_search(rows, numbers_[place]) != among; });
  return places;
}

LinearData FeatureRows::data(const Targets& labels, Images left_out) const {
  return {.rows = rows_,
          .numbers = numbers_,
          .labels = labels,
          .largest_step = static_cast<float>(largest_step_),
          .trained = local_indices(left_out, /*among=*/false),
          .sum_over_ranks = job_.reduction()};
}

Matrix FeatureRows::sample(std::size_t count) const {
  Indices rows = first_indices(std::min(count, size_));
  for (std::size_t& row : rows) row = row * size_ / rows.size();
  std::vector<NumberedRow> local;
  for (const std::size_t place : local_indices(rows, /*among=*/true)) {
    local.push_back({numbers_[place], std::vector<float>(rows_.columns())});
    rows_.restore(place, {0, rows_.columns()}, local.back().value.data());
  }
  return in_order(job_.world.allgather(std::move(local)), rows_.columns());
}

Matrix FeatureRows::outputs(Images rows, const Matrix& weights) const {
  const Indices places = local_indices(rows, /*among=*/true);
  const Matrix values = linear_outputs(rows_, places, weights);
  std::vector<NumberedRow> local;
  for (std::size_t i = 0; i < places.size(); ++i)
    local.push_back({numbers_[places[i]], {values.at(i), values.at(i + 1)}});
  return in_order(job_.world.gather(std::move(local)), weights.rows);
}

}  // namespace imk
