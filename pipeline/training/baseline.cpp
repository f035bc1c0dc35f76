#include "pipeline/training/baseline.hpp"

#include "pipeline/arrays/parallel.hpp"
#include "pipeline/arrays/simd.hpp"
#include "pipeline/runtime/stored_record.hpp"
#include "pipeline/shards/pooled_features.hpp"
#include "pipeline/svm/logistic/logistic_regression.hpp"
#include "pipeline/training/tuning/inner_folds.hpp"

namespace imk {
namespace {

constexpr std::size_t kSampleImages = 3000, kSampleImagesPerClass = 10;
// The values of C to try, each multiplied by the number of features.
constexpr std::array kCosts{1e1, 1e2, 1e3, 1e4, 1e5};
constexpr std::size_t kStepsPerCost = 25, kFinalSteps = 100;

using ImageFilter = std::function<bool(std::size_t image)>;
enum class Views { kAll, kPlain };

// The rows of `pooled` on this rank whose images satisfy `takes`, with their labels.
LabelledChunks chunks_of(const Dataset& dataset, const DistributedMatrix& pooled, Views views,
                         const ImageFilter& takes) {
  LabelledChunks chunks;
  for (const Range run : runs_of(pooled.local.rows, kChunkRows)) {
    LabelledChunk chunk{.labels = Targets::none_yet(dataset.labels.exclusive())};
    for (std::size_t row = run.first; row < run.last; ++row) {
      const std::size_t image = dataset.original_of(pooled.first + row);
      if (!takes(image) || (views == Views::kPlain && image != pooled.first + row)) continue;
      chunk.rows.push_back(row);
      chunk.labels.add(dataset.labels.of(image));
    }
    if (!chunk.rows.empty()) chunks.push_back(std::move(chunk));
  }
  return chunks;
}

// Raises C while the loss on one inner fold falls, and leaves `regression` at the best weights. Images are ordered by
// hash, so a prefix of `train` is a random sample.
double chosen_cost(const FitResult& fold, Images train, const DistributedMatrix& pooled,
                   LogisticRegression& regression) {
  const Workspace& workspace = fold.workspace;
  const std::size_t size = std::max(kSampleImages, kSampleImagesPerClass * workspace.class_count());
  const Images first = train.first(std::min(size, train.size()));
  const std::vector<int> inner_folds = TuningSample(workspace, {first.begin(), first.end()}, fold.options.seed).folds;
  const auto part = [&](bool held_out) {
    return chunks_of(workspace.dataset, pooled, held_out ? Views::kPlain : Views::kAll, [&](std::size_t image) {
      const std::size_t place = place_in(first, image);
      return place < first.size() && first[place] == image && (inner_folds[place] == 1) == held_out;
    });
  };
  const LabelledChunks training = part(/*held_out=*/false), validation = part(/*held_out=*/true);

  double best_cost = 0, least_loss = HUGE_VAL;
  for (const double scaled_cost : kCosts) {
    const double cost = scaled_cost / static_cast<double>(pooled.local.columns);
    Matrix earlier = regression.weights;
    regression.fit(training, cost, kStepsPerCost);
    const double loss = regression.loss(validation);
    if (loss >= least_loss) {
      regression.weights = std::move(earlier);
      break;
    }
    best_cost = cost;
    least_loss = loss;
  }
  return best_cost;
}

// Subtracts each class's log prior from its bias. Equal priors give the best balanced accuracy.
void equalize_priors(const Targets& labels, Matrix& weights) {
  const Indices sizes = labels.counts(weights.columns);
  for (std::size_t c = 0; c < sizes.size(); ++c) {
    if (sizes[c] > 0) weights.at(weights.rows - 1)[c] -= static_cast<float>(std::log(sizes[c]));
  }
}

DistributedMatrix held_out_logits(const FitResult& fold, const DistributedMatrix& pooled) {
  const Workspace& workspace = fold.workspace;
  const Dataset& dataset = workspace.dataset;
  const ImageFilter is_held_out = [&](std::size_t image) {
    return dataset.folds[image] == dataset.folds[fold.test[0]];
  };
  const LabelledChunks training = chunks_of(dataset, pooled, Views::kAll, std::not_fn(is_held_out));
  LogisticRegression regression(pooled.local, training, workspace.class_count(), workspace.job.reduction(),
                                stop_if_asked);
  const Shared<std::size_t> train = workspace.training_images(fold.fold);
  regression.fit(training, chosen_cost(fold, train, pooled, regression), kFinalSteps);
  if (fold.options.balance) equalize_priors(workspace.labels(train), regression.weights);

  RowRouter router(workspace.job.world, fold.test.size(), workspace.class_count(), /*grain=*/1);
  const LabelledChunks tests = chunks_of(dataset, pooled, Views::kPlain, is_held_out);
  parallel_for(tests.size(), [&](std::size_t chunk) {
    const Matrix logits = regression.logits(tests[chunk].rows);
    for (std::size_t r = 0; r < logits.rows; ++r) {
      router.put(place_in(fold.test, pooled.first + tests[chunk].rows[r]), logits.row(r));
    }
  });
  router.deliver();
  return std::move(router.matrix);
}

io::Key baseline_key(const FitResult& fold) {
  const Dataset& dataset = fold.workspace.dataset;
  const std::span<const std::uint64_t> contents = dataset.contents, units = dataset.units;
  const io::Key images = fold.workspace.store.describer().key().with(contents, units, fold.test);
  const io::Key key =
      images.with(dataset.labels.flat(), dataset.classes.size(), fold.options.seed, fold.options.balance);
  return dataset.views == 1 ? key : key.with(dataset.views);
}

}  // namespace

void add_baselines(std::span<FitResult> folds) {
  Job& job = folds[0].workspace.job;
  const auto timer = job.time("baseline");
  const Workspace* pooled_from = nullptr;  // the folds of a sweep may have different features
  DistributedMatrix pooled;
  for (FitResult& fold : folds) {
    const io::Key key = job.world.broadcast_result([&] { return baseline_key(fold); });
    fold.baseline = distributed_record(job, fold.workspace.run.fits(), "probe", key, [&] {
      if (std::exchange(pooled_from, &fold.workspace) != &fold.workspace) pooled = pooled_features(fold.workspace);
      return held_out_logits(fold, pooled);
    });
  }
}

double baseline_seconds(const Workload& work, const Speeds& speeds) {
  constexpr double kLikelySteps = 50, kProducts = 3, kSearchSecondsPerWeight = 60e-9;
  const double weights = work.pooled_dimension * std::max<double>(kMaxLanes, work.classes);
  const auto seconds_on = [&](double rows) {
    const double cores = std::min(work.cores(), std::ceil(rows / kChunkRows));
    return kLikelySteps * weights * (kProducts * speeds.multiply * rows / cores + kSearchSecondsPerWeight);
  };
  double seconds = 0;
  for (std::size_t fit = 0; fit < work.fit_trains.size() && work.fit_tests[fit] > 0; ++fit) {
    seconds += seconds_on(std::min<double>(kSampleImages, work.fit_trains[fit])) + seconds_on(work.fit_trains[fit]);
  }
  return seconds;
}

double baseline_memory(const Workload& work) {
  constexpr double kListedRowBytes = 2 * (sizeof(std::size_t) + sizeof(int));
  const double rows = work.views() * work.images / work.nodes * (kFloatBytes * work.pooled_dimension + kListedRowBytes);
  return rows + work.ranks_per_node * logistic_regression_bytes(work.pooled_dimension, work.classes, work.threads);
}

}  // namespace imk
