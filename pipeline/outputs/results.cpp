#include "pipeline/outputs/results.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/csv.hpp"
#include "io/joint_file.hpp"
#include "pipeline/evaluation/uncertainty.hpp"
#include "pipeline/report/results_file.hpp"

namespace imk {
namespace {

io::Json fold_results(Fit& fit, const Confusion& confusion, const Indices& class_sizes) {
  const Workspace& workspace = fit.workspace();
  const Tuning& tuning = fit.tuning();
  std::vector<std::string> absent;
  for (std::size_t c = 0; c < class_sizes.size(); ++c) {
    if (class_sizes[c] == confusion.support(c)) absent.push_back(workspace.dataset.classes[c]);
  }
  io::Json weights;
  for (std::size_t f = 0; f < tuning.weights.size(); ++f) {
    weights[workspace.store.describer().types()[f].name] = tuning.weights[f];
  }
  return {{"accuracy", confusion.accuracy()},
          {"balanced_accuracy", confusion.balanced_accuracy()},
          {"macro_f1", confusion.macro_f1()},
          {"sigma", tuning.sigma},
          {"cost", std::isinf(fit.cost()) ? io::Json("inf") : io::Json(fit.cost())},
          {"weights", weights},
          {"train_images", fit.train_size()},
          {"test_images", fit.test().size()},
          {"tuning_images", tuning.images},
          {"absent_classes", absent},
          {"confusion", nullptr}};
}

// "path,label,predicted"
std::string first_cells(const Workspace& workspace, const HeldOutImage& row) {
  const Dataset& dataset = workspace.dataset;
  return fmt::format("{},{},{}", io::csv_text(workspace.entries[row.entry - workspace.entries[0].number].path),
                     io::csv_text(dataset.text_of(dataset.labels.of(row.image))),
                     io::csv_text(dataset.text_of(row.predicted)));
}

void write_tables(const Workspace& workspace, const HeldOut& held_out) {
  const Job& job = workspace.job;
  io::write_joint_text(job, workspace.run.predictions(), "path,label,predicted,fold,score\n", [&](const auto& add) {
    for (const HeldOutImage& row : held_out) {
      add(fmt::format("{},{},{:.6f}\n", first_cells(workspace, row), workspace.dataset.folds[row.image], row.score));
    }
  });
  using Suspect = std::pair<std::pair<double, std::size_t>, std::string>;  // its turn, and its line
  std::vector<Suspect> suspects;
  suspects.reserve(held_out.size());
  for (const HeldOutImage& row : held_out) {
    suspects.emplace_back(row.turn_by_doubt(),
                          fmt::format("{},{:.6f}\n", first_cells(workspace, row), row.label_probability));
  }
  suspects = io::sorted(job, std::move(suspects), &Suspect::first);
  io::write_joint_text(job, workspace.run.suspects(), "path,label,predicted,label_probability\n", [&](const auto& add) {
    for (const Suspect& suspect : suspects) add(suspect.second);
  });
}

// Those of each class's recall, and that of the accuracy last. Each unit's images are added up on one rank.
std::vector<io::Json> intervals(const Workspace& workspace, const HeldOut& held_out) {
  const Job& job = workspace.job;
  const Dataset& dataset = workspace.dataset;
  const std::size_t all = workspace.class_count();
  using Hit = std::pair<std::size_t, GroupValue>;  // of a class, or of all
  std::vector<Hit> hits;
  for (const HeldOutImage& row : held_out) {
    const std::uint64_t unit = dataset.units[row.image];
    hits.push_back({all, {unit, row.right ? 1 : 0}});
    for (const std::size_t c : dataset.labels.of(row.image)) {
      hits.push_back({c, {unit, static_cast<int>(std::ranges::count(row.predicted, c))}});
    }
  }
  std::vector<std::vector<GroupValue>> by_class(all + 1);
  const auto keeper = [&](const Hit& hit) { return hit.second.group % job.size(); };
  for (const auto& [c, value] : job.deliver(std::move(hits), keeper)) by_class[c].push_back(value);
  std::map<std::pair<std::size_t, GroupSums::Group>, std::size_t> own;
  for (std::size_t c = 0; c <= all; ++c) {
    for (const auto& [group, count] : GroupSums::counts_of(std::move(by_class[c]))) own[{c, group}] = count;
  }
  std::vector<GroupSums::Counts> counts(all + 1);
  for (const auto& [kind, count] : io::added_up(job, own)) counts[kind.first][kind.second] = count;
  std::vector<io::Json> intervals;
  for (const GroupSums::Counts& of_class : counts) {
    const Interval interval = GroupSums(of_class).rate_interval();
    intervals.push_back({interval.low, interval.high});
  }
  return intervals;
}

// The counts of all ranks, on the first.
struct Confusions {
  Confusions(const Workspace& workspace, const HeldOut& held_out)
      : all(workspace.class_count()), by_fold(workspace.dataset.fold_count(), all) {
    using Case = std::tuple<int, std::vector<int>, std::vector<int>>;  // a fold, labels, and what was predicted
    std::map<Case, std::size_t> own;
    for (const HeldOutImage& row : held_out) {
      const Labels labels = workspace.dataset.labels.of(row.image);
      ++own[{workspace.dataset.folds[row.image], {labels.begin(), labels.end()}, row.predicted}];
    }
    std::map<std::vector<int>, std::size_t> images;
    for (const auto& [kind, times] :
         workspace.job.collect(std::vector<std::pair<Case, std::size_t>>(own.begin(), own.end()))) {
      const auto& [fold, labels, predicted] = kind;
      all.add(labels, predicted, times);
      by_fold[fold].add(labels, predicted, times);
      commonest = std::max(commonest, images[labels] += times);
    }
  }

  Confusion all;
  std::vector<Confusion> by_fold;
  std::size_t commonest = 0;  // the images that have the commonest labels
};

struct Ranking {
  double average_precision = 0, error_rate = 0;
};

}  // namespace

void write_results(std::deque<Fit>& folds) {
  const Plan& plan = folds[0].plan();
  const Workspace& workspace = folds[0].workspace();
  const Dataset& dataset = workspace.dataset;
  const HeldOut held_out = held_out_results(folds);
  const auto [all, by_fold, commonest] = Confusions(workspace, held_out);
  const std::vector<io::Json> interval_of = intervals(workspace, held_out);
  std::vector<Ranking> rankings;
  for_each_class(folds, [&](std::size_t c, const std::vector<float>& values, const Targets& labels) {
    rankings.push_back({average_precision(values, labels, c), error_rate(values, labels, c)});
  });
  rankings = workspace.job.collect(std::move(rankings));
  write_tables(workspace, held_out);
  if (!workspace.job.is_first()) return;

  io::Json classes, fold_list;
  std::vector<double> precisions;
  for (std::size_t c = 0; c < rankings.size(); ++c) {
    if (all.support(c) > 0) precisions.push_back(rankings[c].average_precision);
    classes.push_back({{"name", dataset.classes[c]},
                       {"support", all.support(c)},
                       {"precision", all.precision(c)},
                       {"recall", all.recall(c)},
                       {"recall_interval", interval_of[c]},
                       {"average_precision", rankings[c].average_precision},
                       {"error_rate", rankings[c].error_rate}});
  }
  const Indices class_sizes = dataset.labels.counts(workspace.class_count());
  for (std::size_t fold = 0; fold < folds.size(); ++fold) {
    fold_list.push_back(fold_results(folds[fold], by_fold[fold], class_sizes));
  }
  write_results_file(
      workspace.run.results(),
      {{"images", dataset.size()},
       {"skipped", dataset.inputs - dataset.size() - dataset.unlabelled},
       {"unlabelled", dataset.unlabelled},
       {"protocol", protocol_name(dataset)},
       {"solver", plan.solver_name},
       {"exact", plan.is_exact()},
       {"converged", std::all_of(folds.begin(), folds.end(), std::mem_fn(&Fit::converged))},
       {"landmarks", plan.landmarks},
       {"multi_label", !dataset.labels.exclusive()},
       {"accuracy", all.accuracy()},
       {"accuracy_interval", interval_of.back()},
       {"balanced_accuracy", all.balanced_accuracy()},
       {"macro_f1", all.macro_f1()},
       {"mean_average_precision", mean_and_deviation(precisions).mean},
       {"majority_baseline", static_cast<double>(commonest) / static_cast<double>(dataset.held_out.size())},
       {"dropped_classes", dataset.dropped_classes},
       {"classes", classes},
       {"folds", fold_list}},
      by_fold);
}

}  // namespace imk
