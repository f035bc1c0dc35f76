#include "pipeline/outputs/held_out.hpp"

#include "pipeline/arrays/reshaping.hpp"

namespace imk {
namespace {

// For the doubt about a label, which must not depend on whether a model is wanted. Where the inner folds are too small
// or may be left out, it is fitted on the other folds' held-out values, or on a split's own.
Calibration calibration_of(std::deque<Fit>& folds, std::size_t fold) {
  Fit& fit = folds[fold];
  const Workspace& workspace = fit.workspace();
  const bool has_rule = inner_folds_decide(fit.options(), workspace.store.feature_count());
  if (has_rule && !fit.outgrew_calibration()) return fit.tuning().calibration;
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

}  // namespace

bool speaks_as_model(const Fit& fold) {
  const Options& options = fold.options();
  return fold.workspace().dataset.protocol == Protocol::kSplit && (!options.no_report || options.several_labels());
}

HeldOut held_out_results(std::deque<Fit>& folds) {
  const Job& job = folds[0].workspace().job;
  const Dataset& dataset = folds[0].workspace().dataset;
  HeldOut held_out;
  for (std::size_t fold = 0; fold < folds.size(); ++fold) {
    Fit& fit = folds[fold];
    const Calibration calibration = calibration_of(folds, fold);
    const bool as_model = speaks_as_model(fit);
    const Calibration& rule = as_model ? fit.confidence().calibration : fit.tuning().calibration;
    const SpreadRows& decisions = fit.decisions();
    for (std::size_t row = 0; row < decisions.local.rows; ++row) {
      const auto values = decisions.local.row(row);
      const std::size_t image = fit.test()[decisions.first + row];
      const std::vector<int> predicted = rule.chosen(values);
      held_out.push_back({.image = image,
                          .entry = dataset.entries[image],
                          .predicted = predicted,
                          .right = same_labels(dataset.labels.of(image), predicted),
                          .score = values[rule.winner(values)],
                          .probability = (as_model ? rule : calibration).probability_of(predicted, values),
                          .label_probability = calibration.probability_of(dataset.labels.of(image), values)});
    }
  }
  held_out =
      job.deliver(std::move(held_out), [&](const HeldOutImage& row) { return job.owner(row.entry, dataset.inputs); });
  std::ranges::sort(held_out, {}, &HeldOutImage::entry);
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
