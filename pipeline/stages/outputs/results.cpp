#include "pipeline/stages/outputs/results.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/csv.hpp"
#include "pipeline/report/results_file.hpp"

namespace imk {
namespace {

io::Json fold_results(Fit& fit, const Confusion& confusion) {
  const Workspace& workspace = fit.workspace();
  const Tuning& tuning = fit.tuning();
  std::vector<std::string> absent = workspace.dataset.classes;
  for (const int label : workspace.labels(fit.partition().train)) absent[label].clear();
  std::erase(absent, "");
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

void write_predictions(const Workspace& workspace, const HeldOut& held_out) {
  const Dataset& dataset = workspace.dataset;
  io::TextFile file(workspace.run.predictions(), "path,label,predicted,fold,score\n");
  for (std::size_t r = 0; r < held_out.images.size(); ++r) {
    const io::Entry& entry = workspace.entry(held_out.images[r]);
    file.add(fmt::format("{},{},{},{},{:.6f}\n", io::csv_text(entry.path), io::csv_text(entry.label),
                         io::csv_text(dataset.classes[held_out.predicted[r]]), dataset.folds[held_out.images[r]],
                         held_out.decisions[r][held_out.predicted[r]]));
  }
  file.commit();
}

}  // namespace

std::vector<float> HeldOut::values_of(std::size_t label) const {
  std::vector<float> values;
  values.reserve(decisions.size());
  for (const auto& row : decisions) values.push_back(row[label]);
  return values;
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
  HeldOut held_out{pick(images, order), workspace.labels(pick(images, order))};
  for (std::size_t r = 0; r < order.size(); ++r) {
    Fit& fit = folds[workspace.dataset.folds[held_out.images[r]]];
    const auto values = fit.decisions().row(rows[order[r]]);
    held_out.decisions.push_back(values);
    held_out.predicted.push_back(fit.tuning().calibration.winner(values));
    held_out.probabilities.push_back(fit.tuning().calibration.probabilities(values)[held_out.predicted[r]]);
  }
  return held_out;
}

void write_results(std::deque<Fit>& folds, const HeldOut& held_out) {
  const Plan& plan = folds[0].plan();
  const Workspace& workspace = folds[0].workspace();
  const Dataset& dataset = workspace.dataset;
  Confusion all(workspace.class_count());
  std::vector<Confusion> by_fold(folds.size(), all);
  for (std::size_t r = 0; r < held_out.images.size(); ++r) {
    all.add(held_out.labels[r], held_out.predicted[r]);
    by_fold[dataset.folds[held_out.images[r]]].add(held_out.labels[r], held_out.predicted[r]);
  }
  io::Json classes, fold_list;
  std::size_t majority = 0, unlabelled = 0;
  for (std::size_t c = 0; c < workspace.class_count(); ++c) {
    const std::vector<float> values = held_out.values_of(c);
    majority = std::max(majority, all.support(c));
    classes.push_back({{"name", dataset.classes[c]},
                       {"support", all.support(c)},
                       {"precision", all.precision(c)},
                       {"recall", all.recall(c)},
                       {"average_precision", average_precision(values, held_out.labels, c)},
                       {"error_rate", error_rate(values, held_out.labels, c)}});
  }
  for (std::size_t fold = 0; fold < folds.size(); ++fold) fold_list.push_back(fold_results(folds[fold], by_fold[fold]));
  for (const io::Entry& entry : workspace.entries) unlabelled += entry.label.empty() ? 1 : 0;
  write_predictions(workspace, held_out);
  write_results_file(
      workspace.run.results(),
      {{"images", dataset.size()},
       {"skipped", workspace.entries.size() - dataset.size() - unlabelled},
       {"unlabelled", unlabelled},
       {"protocol", protocol_name(dataset)},
       {"solver", plan.solver_name},
       {"exact", plan.solver().traits.exact},
       {"converged", std::all_of(folds.begin(), folds.end(), std::mem_fn(&Fit::converged))},
       {"landmarks", plan.landmarks},
       {"accuracy", all.accuracy()},
       {"balanced_accuracy", all.balanced_accuracy()},
       {"macro_f1", all.macro_f1()},
       {"majority_baseline", static_cast<double>(majority) / static_cast<double>(held_out.images.size())},
       {"dropped_classes", dataset.dropped_classes},
       {"classes", classes},
       {"folds", fold_list}},
      by_fold);
}

}  // namespace imk
