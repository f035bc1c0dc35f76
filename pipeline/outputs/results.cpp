#include "pipeline/outputs/results.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/csv.hpp"
#include "pipeline/evaluation/uncertainty.hpp"
#include "pipeline/report/results_file.hpp"

namespace imk {
namespace {

io::Json fold_results(Fit& fit, const Confusion& confusion) {
  const Workspace& workspace = fit.workspace();
  const Tuning& tuning = fit.tuning();
  const Indices sizes = workspace.labels(fit.partition().train).counts(workspace.class_count());
  std::vector<std::string> absent;
  for (std::size_t c = 0; c < sizes.size(); ++c) {
    if (sizes[c] == 0) absent.push_back(workspace.dataset.classes[c]);
  }
  io::Json weights;
  for (std::size_t f = 0; f < tuning.weights.size(); ++f) {
    weights[workspace.store.describer().types()[f].name] = tuning.weights[f];
  }
  return {{"accuracy", confusion.accuracy()},
          {"balanced_accuracy", confusion.balanced_accuracy()},
          {"macro_f1", confusion.macro_f1()},
          {"sigma", tuning.sigma},
          {"cost", std::isinf(tuning.cost) ? io::Json("inf") : io::Json(tuning.cost)},
          {"weights", weights},
          {"train_images", fit.partition().train.size()},
          {"test_images", fit.partition().test.size()},
          {"tuning_images", tuning.images},
          {"absent_classes", absent},
          {"confusion", nullptr}};
}

// "path,label,predicted"
std::string first_cells(const Workspace& workspace, const HeldOut& held_out, std::size_t row) {
  const Dataset& dataset = workspace.dataset;
  return fmt::format("{},{},{}", io::csv_text(workspace.entry(held_out.images[row]).path),
                     io::csv_text(dataset.text_of(held_out.labels.of(row))),
                     io::csv_text(dataset.text_of(held_out.predicted.of(row))));
}

void write_predictions(const Workspace& workspace, const HeldOut& held_out) {
  io::TextFile file(workspace.run.predictions(), "path,label,predicted,fold,score\n");
  for (std::size_t r = 0; r < held_out.images.size(); ++r) {
    file.add(fmt::format("{},{},{:.6f}\n", first_cells(workspace, held_out, r),
                         workspace.dataset.folds[held_out.images[r]], held_out.scores[r]));
  }
  file.commit();
}

void write_suspects(const Workspace& workspace, const HeldOut& held_out) {
  io::TextFile file(workspace.run.suspects(), "path,label,predicted,label_probability\n");
  for (const std::size_t r : held_out.by_doubt()) {
    file.add(fmt::format("{},{:.6f}\n", first_cells(workspace, held_out, r), held_out.label_probabilities[r]));
  }
  file.commit();
}

io::Json interval_of(const GroupSums& hits) {
  const Interval interval = hits.rate_interval();
  return {interval.low, interval.high};
}

io::Json class_results(const Dataset& dataset, const HeldOut& held_out, const Confusion& all) {
  std::vector<GroupSums> hits(dataset.classes.size());
  for (std::size_t r = 0; r < held_out.images.size(); ++r) {
    for (const int c : held_out.labels.of(r))
      hits[c].add(dataset.units[held_out.images[r]], held_out.predicted.has(r, c) ? 1 : 0);
  }
  io::Json classes;
  for (std::size_t c = 0; c < hits.size(); ++c) {
    const std::vector<float> values = held_out.values_of(c);
    classes.push_back({{"name", dataset.classes[c]},
                       {"support", all.support(c)},
                       {"precision", all.precision(c)},
                       {"recall", all.recall(c)},
                       {"recall_interval", interval_of(hits[c])},
                       {"average_precision", average_precision(values, held_out.labels, c)},
                       {"error_rate", error_rate(values, held_out.labels, c)}});
  }
  return classes;
}

// The accuracy of always giving the commonest labels.
double majority_baseline(const Targets& labels) {
  std::map<std::vector<int>, std::size_t> counts;
  std::size_t most = 0;
  for (std::size_t r = 0; r < labels.size(); ++r)
    most = std::max(most, ++counts[{labels.of(r).begin(), labels.of(r).end()}]);
  return static_cast<double>(most) / static_cast<double>(labels.size());
}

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
        std::min(other.decisions().rows, divide_up(whole(wanted), std::max<std::size_t>(1, folds.size() - 1)));
    values.values.insert(values.values.end(), other.decisions().at(0), other.decisions().at(rows));
    std::copy_n(other.partition().test.begin(), rows, std::back_inserter(images));
  }
  values.rows = images.size();
  if (!has_rule) return fit_calibration(values, workspace.labels(images), /*balanced=*/false);
  return refit_calibration(fit.tuning().calibration, values, workspace.labels(images), fit.options().balance);
}

}  // namespace

std::vector<float> HeldOut::values_of(std::size_t label) const {
  std::vector<float> values;
  values.reserve(decisions.size());
  for (const auto& row : decisions) values.push_back(row[label]);
  return values;
}

Indices HeldOut::by_doubt() const {
  Indices order = first_indices(images.size());
  std::stable_sort(order.begin(), order.end(),
                   [&](auto a, auto b) { return label_probabilities[a] < label_probabilities[b]; });
  return order;
}

bool speaks_as_model(const Fit& fold) {
  const Options& options = fold.options();
  return fold.workspace().dataset.protocol == Protocol::kSplit && (!options.no_report || options.several_labels());
}

HeldOut held_out_results(std::deque<Fit>& folds) {
  const Workspace& workspace = folds[0].workspace();
  Indices images, rows;
  for (const Fit& fit : folds) {
    for (std::size_t row = 0; row < fit.partition().test.size(); ++row) {
      images.push_back(fit.partition().test[row]);
      rows.push_back(row);
    }
  }
  const Indices order = workspace.dataset.corpus_order(images);
  HeldOut held_out{pick(images, order), workspace.labels(pick(images, order)),
                   Targets::none_yet(workspace.dataset.labels.exclusive())};
  std::vector<Calibration> calibrations;
  for (std::size_t fold = 0; fold < folds.size(); ++fold) calibrations.push_back(calibration_of(folds, fold));
  for (std::size_t r = 0; r < order.size(); ++r) {
    const auto fold = static_cast<std::size_t>(workspace.dataset.folds[held_out.images[r]]);
    const auto values = folds[fold].decisions().row(rows[order[r]]);
    held_out.decisions.push_back(values);
    const Calibration& calibration = calibrations[fold];
    const bool as_model = speaks_as_model(folds[fold]);
    const Calibration& rule = as_model ? folds[fold].confidence().calibration : folds[fold].tuning().calibration;
    held_out.predicted.add(rule.chosen(values));
    held_out.scores.push_back(values[rule.winner(values)]);
    held_out.probabilities.push_back((as_model ? rule : calibration).probability_of(held_out.predicted.of(r), values));
    held_out.label_probabilities.push_back(calibration.probability_of(held_out.labels.of(r), values));
  }
  return held_out;
}

void write_results(std::deque<Fit>& folds, const HeldOut& held_out) {
  const Plan& plan = folds[0].plan();
  const Workspace& workspace = folds[0].workspace();
  const Dataset& dataset = workspace.dataset;
  Confusion all(workspace.class_count());
  std::vector<Confusion> by_fold(folds.size(), all);
  GroupSums hits;
  for (std::size_t r = 0; r < held_out.images.size(); ++r) {
    all.add(held_out.labels.of(r), held_out.predicted.of(r));
    by_fold[dataset.folds[held_out.images[r]]].add(held_out.labels.of(r), held_out.predicted.of(r));
    hits.add(dataset.units[held_out.images[r]], held_out.is_right(r) ? 1 : 0);
  }
  const auto values_of = [&](std::size_t label) { return held_out.values_of(label); };
  io::Json fold_list;
  std::size_t unlabelled = 0;
  for (std::size_t fold = 0; fold < folds.size(); ++fold) fold_list.push_back(fold_results(folds[fold], by_fold[fold]));
  for (const io::Entry& entry : workspace.entries) unlabelled += entry.label.empty() ? 1 : 0;
  write_predictions(workspace, held_out);
  write_suspects(workspace, held_out);
  write_results_file(workspace.run.results(),
                     {{"images", dataset.size()},
                      {"skipped", workspace.entries.size() - dataset.size() - unlabelled},
                      {"unlabelled", unlabelled},
                      {"protocol", protocol_name(dataset)},
                      {"solver", plan.solver_name},
                      {"exact", plan.solver().traits.exact},
                      {"converged", std::all_of(folds.begin(), folds.end(), std::mem_fn(&Fit::converged))},
                      {"landmarks", plan.landmarks},
                      {"multi_label", !dataset.labels.exclusive()},
                      {"accuracy", all.accuracy()},
                      {"accuracy_interval", interval_of(hits)},
                      {"balanced_accuracy", all.balanced_accuracy()},
                      {"macro_f1", all.macro_f1()},
                      {"mean_average_precision", mean_average_precision(values_of, held_out.labels)},
                      {"majority_baseline", majority_baseline(held_out.labels)},
                      {"dropped_classes", dataset.dropped_classes},
                      {"classes", class_results(dataset, held_out, all)},
                      {"folds", fold_list}},
                     by_fold);
}

}  // namespace imk
