#include "pipeline/outputs/held_out.hpp"

#include "mpi/communicator/exchange.hpp"
#include "mpi/communicator/tables.hpp"

namespace imk {
namespace {

using ClassValues = mpi::Keyed<std::vector<float>>;  // the decision values of one rank's images, by class

// The prediction for one local row of `values`, which are a fold's decision values or its baseline's logits.
ScoredImage scored_image(const FitResult& fit, const DistributedMatrix& values, std::size_t row,
                         const Calibration& calibration) {
  const Dataset& dataset = fit.workspace.dataset;
  const std::size_t image = fit.test[values.first + row];
  const Labels labels = dataset.labels.of(image);
  const std::vector<double> probabilities = calibration.probabilities(values.local.row(row));
  return {.unit = dataset.copies.linked_units[image],
          .fold = dataset.folds[image],
          .is_learnable = dataset.is_learnable(image),
          .labels = {labels.begin(), labels.end()},
          .predicted = calibration.chosen(values.local.row(row)),
          .probabilities = {probabilities.begin(), probabilities.end()}};
}

// The baseline's predictions, in the order of this rank's rows of decision values.
std::vector<ScoredImage> baseline_images(Folds folds) {
  constexpr double kEvenOdds = 0.5;
  std::vector<ScoredImage> images;
  for (const FitResult& fit : folds) {
    const Calibration& tuned = fit.tuning.calibration;
    const Calibration rule{.thresholds = std::vector(tuned.thresholds.size(), kEvenOdds),
                           .never_empty = tuned.never_empty};
    const DistributedMatrix& logits = fit.baseline;
    for (std::size_t row = 0; row < logits.local.rows; ++row) images.push_back(scored_image(fit, logits, row, rule));
  }
  return images;
}

}  // namespace

double accuracy_of(const FitResult& fold) {
  const Workspace& workspace = fold.workspace;
  const DistributedMatrix& decisions = fold.decisions;
  const Calibration& rule = fold.confidence.calibration;
  std::size_t right = 0;
  for (std::size_t row = 0; row < decisions.local.rows; ++row) {
    const Labels labels = workspace.dataset.labels.of(fold.test[decisions.first + row]);
    right += same_labels(labels, rule.chosen(decisions.local.row(row))) ? 1 : 0;
  }
  return static_cast<double>(workspace.job.world.allreduce_sum(right)) / static_cast<double>(decisions.total);
}

HeldOut held_out_results(Folds folds) {
  const Job& job = folds[0].workspace.job;
  const Dataset& dataset = folds[0].workspace.dataset;
  HeldOut held_out;
  {
    const std::vector<ScoredImage> baseline = baseline_images(folds);
    held_out.baseline = scores_of(job.world, scored_parts(baseline), dataset.classes.size());
    for (const ScoredImage& image : baseline) held_out.images.push_back({.baseline_is_right = image.right()});
  }
  auto next = held_out.images.begin();
  for (const FitResult& fit : folds) {
    const auto& [calibration, familiarity, operating_point] = fit.confidence;
    const DistributedMatrix& decisions = fit.decisions;
    for (std::size_t row = 0; row < decisions.local.rows; ++row) {
      const auto values = decisions.local.row(row);
      HeldOutImage& result = *next++;
      result.image = fit.test[decisions.first + row];
      result.entry = dataset.entries[result.image];
      result.scored = scored_image(fit, decisions, row, calibration);
      result.score = values[calibration.winner(values)];
      result.probability = calibration.probability_of(result.scored.predicted, values);
      result.label_probability = calibration.probability_of(result.scored.labels, values);
      if (operating_point.is_set()) result.positive_score = operating_point.score_of(calibration, values);
    }
  }
  const auto owner = [&](const HeldOutImage& row) { return job.world.owner(row.entry, dataset.inputs); };
  held_out.images = job.world.alltoall(std::move(held_out.images), owner);
  std::ranges::sort(held_out.images, {}, &HeldOutImage::entry);
  return held_out;
}

void for_each_class(Folds folds, const VisitClass& visit) {
  const Workspace& workspace = folds[0].workspace;
  mpi::World& world = workspace.job.world;
  const std::size_t classes = workspace.class_count();
  const mpi::Block local_classes = world.block(classes);
  std::vector<std::vector<float>> columns(local_classes.size());
  mpi::Exchange<ClassValues> exchange(world);
  for (const FitResult& fit : folds) {
    const Matrix& values = fit.decisions.local;
    for (std::size_t c = 0; c < classes && values.rows > 0; ++c) {
      exchange.post(world.owner(c, classes), {c, values.column(c, {0, values.rows})});
    }
    exchange.receive([&](const ClassValues& arrived) {
      std::ranges::copy(arrived.value, std::back_inserter(columns[arrived.key - local_classes.first]));
    });
  }
  if (columns.empty()) return;
  const Targets labels = workspace.labels(workspace.dataset.held_out);
  for (const std::size_t c : local_classes) visit(c, columns[c - local_classes.first], labels);
}

}  // namespace imk
