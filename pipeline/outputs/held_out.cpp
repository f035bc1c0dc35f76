#include "pipeline/outputs/held_out.hpp"

#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/training/linear_probe.hpp"

namespace imk {
namespace {

// Of a row of a fold's held-out values.
ScoredImage scored_image(const Fit& fit, const SpreadRows& values, std::size_t row, const Calibration& calibration) {
  const Dataset& dataset = fit.workspace().dataset;
  const std::size_t image = fit.test()[values.first + row];
  const Labels labels = dataset.labels.of(image);
  const std::vector<double> probabilities = calibration.probabilities(values.local.row(row));
  return {.unit = dataset.copies.kin[image],
          .fold = dataset.folds[image],
          .is_learnable = dataset.is_learnable(image),
          .labels = {labels.begin(), labels.end()},
          .predicted = calibration.chosen(values.local.row(row)),
          .probabilities = {probabilities.begin(), probabilities.end()}};
}

// In the order of this rank's decisions.
std::vector<ScoredImage> baseline_images(std::deque<Fit>& folds) {
  constexpr double kEvenOdds = 0.5;
  std::vector<ScoredImage> images;
  LinearProbe probe;
  for (Fit& fit : folds) {
    const Calibration& tuned = fit.tuning().calibration;
    const Calibration rule{.thresholds = std::vector(tuned.thresholds.size(), kEvenOdds),
                           .never_empty = tuned.never_empty};
    const SpreadRows logits = probe.logits(fit);
    for (std::size_t row = 0; row < logits.local.rows; ++row) images.push_back(scored_image(fit, logits, row, rule));
    fit.release_images();
  }
  return images;
}

}  // namespace

double accuracy_of(Fit& fold) {
  const Workspace& workspace = fold.workspace();
  const SpreadRows& decisions = fold.decisions();
  const Calibration& rule = fold.confidence().calibration;
  std::size_t right = 0;
  for (std::size_t row = 0; row < decisions.local.rows; ++row) {
    const Labels labels = workspace.dataset.labels.of(fold.test()[decisions.first + row]);
    right += same_labels(labels, rule.chosen(decisions.local.row(row))) ? 1 : 0;
  }
  return static_cast<double>(workspace.job.sum(right)) / static_cast<double>(decisions.total);
}

HeldOut held_out_results(std::deque<Fit>& folds) {
  const Job& job = folds[0].workspace().job;
  const Dataset& dataset = folds[0].workspace().dataset;
  HeldOut held_out;
  {
    const std::vector<ScoredImage> baseline = baseline_images(folds);
    held_out.baseline = scores_of(job, scored_parts(baseline), dataset.classes.size());
    for (const ScoredImage& image : baseline) held_out.images.push_back({.baseline_is_right = image.right()});
  }
  auto next = held_out.images.begin();
  for (Fit& fit : folds) {
    const auto& [calibration, familiarity, operating_point] = fit.confidence();
    const SpreadRows& decisions = fit.decisions();
    for (std::size_t row = 0; row < decisions.local.rows; ++row) {
      const auto values = decisions.local.row(row);
      HeldOutImage& own = *next++;
      own.image = fit.test()[decisions.first + row];
      own.entry = dataset.entries[own.image];
      own.scored = scored_image(fit, decisions, row, calibration);
      own.score = values[calibration.winner(values)];
      own.probability = calibration.probability_of(own.scored.predicted, values);
      own.label_probability = calibration.probability_of(own.scored.labels, values);
      if (operating_point.is_set()) own.positive_score = operating_point.score_of(calibration, values);
    }
  }
  const auto owner = [&](const HeldOutImage& row) { return job.owner(row.entry, dataset.inputs); };
  held_out.images = job.deliver(std::move(held_out.images), owner);
  std::ranges::sort(held_out.images, {}, &HeldOutImage::entry);
  return held_out;
}

void for_each_class(std::deque<Fit>& folds, const VisitClass& visit) {
  const Workspace& workspace = folds[0].workspace();
  const Job& job = workspace.job;
  const std::size_t classes = workspace.class_count(), first = job.first_row(classes);
  Matrix own(0, job.end_row(classes) - first);
  for (Fit& fit : folds) {
    const Matrix& values = fit.decisions().local;
    std::vector<io::Bytes> outgoing(job.size());
    for (std::size_t rank = 0; rank < job.size(); ++rank) {
      const mpi::Range theirs = mpi::even_share(classes, rank, job.size());
      for (std::size_t r = 0; theirs.size() > 0 && r < values.rows; ++r) {
        io::append_raw(outgoing[rank], std::as_bytes(values.row(r).subspan(theirs.first, theirs.size())));
      }
    }
    for (const io::Bytes& message : job.exchange(std::move(outgoing))) io::unpack_onto(own.values, message);
  }
  if (own.columns == 0) return;
  const Targets labels = workspace.labels(workspace.dataset.held_out);
  for (std::size_t c = 0; c < own.columns; ++c) visit(first + c, own.column(c, {0, labels.size()}), labels);
}

}  // namespace imk
