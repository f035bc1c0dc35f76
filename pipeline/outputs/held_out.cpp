#include "pipeline/outputs/held_out.hpp"

#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/training/linear_probe.hpp"

namespace imk {
namespace {

bool tuning_calibrates(Fit& fit) {
  return inner_folds_decide(fit.options(), fit.workspace().store.feature_count()) && !fit.outgrew_calibration();
}

// For the doubt about a label, which must not depend on whether a model is wanted. Where the inner folds are too small
// or may be left out, it is fitted on the other folds' held-out values, or on a split's own.
Calibration calibration_of(std::deque<Fit>& folds, std::size_t fold) {
  Fit& fit = folds[fold];
  const Workspace& workspace = fit.workspace();
  const bool has_rule = inner_folds_decide(fit.options(), workspace.store.feature_count());
  if (tuning_calibrates(fit)) return fit.tuning().calibration;
  const double wanted = calibration_images(HUGE_VAL, static_cast<double>(workspace.class_count()));
  Matrix values(0, workspace.class_count());
  Indices images;
  for (Fit& other : folds) {
    if (&other == &fit && folds.size() > 1) continue;
    // Images are in the order of their hashes, so the first ones are a random sample.
    const std::size_t rows =
        std::min(other.test().size(), divide_up(whole(wanted), std::max<std::size_t>(1, folds.size() - 1)));
    append_rows(values, other.decisions().collected(workspace.job.world, rows));
    std::ranges::copy(other.test().first(rows), std::back_inserter(images));
  }
  return workspace.job.ask_first([&] {
    if (!has_rule) return fit_calibration(values, workspace.labels(images), /*balanced=*/false);
    return refit_calibration(fit.tuning().calibration, values, workspace.labels(images), fit.options().balance);
  });
}

const Calibration& rule_of(Fit& fit) {
  return speaks_as_model(fit) ? fit.confidence().calibration : fit.tuning().calibration;
}

// Of a row of a fold's held-out values.
ScoredImage scored_image(const Fit& fit, const SpreadRows& values, std::size_t row, const Calibration& rule,
                         const Calibration& calibration) {
  const Dataset& dataset = fit.workspace().dataset;
  const std::size_t image = fit.test()[values.first + row];
  const Labels labels = dataset.labels.of(image);
  const std::vector<double> probabilities = calibration.probabilities(values.local.row(row));
  return {.unit = dataset.copies.kin[image],
          .labels = {labels.begin(), labels.end()},
          .predicted = rule.chosen(values.local.row(row)),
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
    for (std::size_t row = 0; row < logits.local.rows; ++row)
      images.push_back(scored_image(fit, logits, row, rule, rule));
    fit.release_images();
  }
  return images;
}

}  // namespace

bool speaks_as_model(const Fit& fold) {
  const Options& options = fold.options();
  if (!options.positive.empty()) return true;
  const bool is_measured_anyway = !options.no_report || !options.no_model;
  return fold.workspace().dataset.protocol == Protocol::kSplit && (is_measured_anyway || options.several_labels());
}

double accuracy_of(Fit& fold) {
  const Workspace& workspace = fold.workspace();
  const SpreadRows& decisions = fold.decisions();
  const Calibration& rule = rule_of(fold);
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
  for (std::size_t fold = 0; fold < folds.size(); ++fold) {
    Fit& fit = folds[fold];
    const Calibration doubt = calibration_of(folds, fold);
    const bool as_model = speaks_as_model(fit);
    const Calibration& rule = rule_of(fit);
    const Calibration& calibration = as_model ? rule : doubt;
    held_out.calibrated_on_itself = folds.size() == 1 && !as_model && !tuning_calibrates(fit);
    const SpreadRows& decisions = fit.decisions();
    for (std::size_t row = 0; row < decisions.local.rows; ++row) {
      const auto values = decisions.local.row(row);
      HeldOutImage& own = *next++;
      own.image = fit.test()[decisions.first + row];
      own.entry = dataset.entries[own.image];
      own.scored = scored_image(fit, decisions, row, rule, calibration);
      own.score = values[rule.winner(values)];
      own.probability = calibration.probability_of(own.scored.predicted, values);
      own.label_probability = doubt.probability_of(own.scored.labels, values);
      if (!fit.options().positive.empty()) own.positive_score = fit.confidence().operating_point.score_of(rule, values);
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
