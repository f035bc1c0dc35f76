#include "pipeline/outputs/results.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "io/corpus/confounders.hpp"
#include "io/store/joint_file.hpp"
#include "io/text/csv.hpp"
#include "pipeline/report/results_file.hpp"

namespace imk {
namespace {

io::Json fold_results(const FitResult& fit, const Confusion& confusion, const Indices& absent_classes) {
  const Workspace& workspace = fit.workspace;
  const Tuning& tuning = fit.tuning;
  io::Json weights;
  for (std::size_t f = 0; f < tuning.weights.size(); ++f) {
    weights[workspace.store.describer().types()[f].name] = tuning.weights[f];
  }
  return {{"accuracy", confusion.accuracy()},
          {"balanced_accuracy", confusion.balanced_accuracy()},
          {"macro_f1", confusion.macro_f1()},
          {"sigma", tuning.sigma},
          {"cost", std::isinf(fit.svms.cost) ? io::Json("inf") : io::Json(fit.svms.cost)},
          {"weights", weights},
          {"train_images", fit.train_size()},
          {"test_images", fit.test.size()},
          {"tuning_images", tuning.images},
          {"absent_classes", pick(workspace.dataset.classes, absent_classes)},
          {"confusion", nullptr}};
}

// "path,label"
std::string first_cells(const Workspace& workspace, const HeldOutImage& row) {
  return fmt::format("{},{}", io::csv_text(workspace.local_entry(row.entry).path),
                     io::csv_text(workspace.dataset.text_of(row.scored.labels)));
}

std::string predicted_cell(const Workspace& workspace, const HeldOutImage& row) {
  return io::csv_text(workspace.dataset.text_of(row.scored.predicted));
}

// The probabilities keep all their digits, so that the metrics can be recomputed from the table.
void write_probabilities(const Workspace& workspace, const std::vector<HeldOutImage>& held_out) {
  const io::Path path = workspace.run.probabilities();
  if (workspace.class_count() > kMostListedClasses) {
    if (workspace.job.world.is_root()) std::filesystem::remove(path);
    return;
  }
  std::string header = "path,label,fold";
  for (const std::string& name : workspace.dataset.classes) header += "," + io::csv_text(name);
  io::write_joint_text(workspace.job.world, path, header + "\n", [&](const auto& add) {
    for (const HeldOutImage& row : held_out) {
      add(fmt::format("{},{},{}\n", first_cells(workspace, row), workspace.dataset.folds[row.image],
                      fmt::join(row.scored.probabilities, ",")));
    }
  });
}

struct SuspectLine {
  Suspect suspect;
  std::string text;

  static auto fields(auto& self) { return std::tie(self.suspect, self.text); }
};

void write_tables(const Workspace& workspace, const std::vector<HeldOutImage>& held_out) {
  const Job& job = workspace.job;
  io::write_joint_text(
      job.world, workspace.run.predictions(), "path,label,predicted,fold,score\n", [&](const auto& add) {
        for (const HeldOutImage& row : held_out) {
          add(fmt::format("{},{},{},{:.6f}\n", first_cells(workspace, row), predicted_cell(workspace, row),
                          workspace.dataset.folds[row.image], row.score));
        }
      });
  write_probabilities(workspace, held_out);
  std::vector<SuspectLine> suspects;
  suspects.reserve(held_out.size());
  for (const HeldOutImage& row : held_out) {
    if (!row.scored.is_learnable) continue;
    suspects.push_back({row.as_suspect(), fmt::format("{},{},{:.6f}\n", first_cells(workspace, row),
                                                      predicted_cell(workspace, row), row.label_probability)});
  }
  suspects = mpi::sample_sort(job.world, std::move(suspects), &SuspectLine::suspect);
  io::write_joint_text(job.world, workspace.run.suspects(), "path,label,predicted,label_probability\n",
                       [&](const auto& add) {
                         for (const SuspectLine& line : suspects) add(line.text);
                       });
}

// The confusion matrices. The constructor is collective, and only the root gets the counts.
struct Confusions {
  Confusions(const Workspace& workspace, const std::vector<HeldOutImage>& held_out)
      : all(workspace.class_count()), by_fold(workspace.dataset.fold_count(), all) {
    using Outcome = std::tuple<int, std::vector<int>, std::vector<int>>;  // the fold, true and predicted labels
    std::map<Outcome, std::size_t> local;
    for (const HeldOutImage& row : held_out) {
      ++local[{workspace.dataset.folds[row.image], row.scored.labels, row.scored.predicted}];
    }
    std::map<std::vector<int>, std::size_t> images;
    for (const auto& [outcome, times] :
         workspace.job.world.gather(std::vector<std::pair<Outcome, std::size_t>>(local.begin(), local.end()))) {
      const auto& [fold, labels, predicted] = outcome;
      all.add(labels, predicted, times);
      by_fold[fold].add(labels, predicted, times);
      images[labels] += times;
      commonest = std::max(commonest, images[labels]);
    }
  }

  Confusion all;
  std::vector<Confusion> by_fold;
  std::size_t commonest = 0;  // the number of images with the most common labels
};

// The metrics of one class's SVM, from its decision values.
struct SvmScores {
  double average_precision = 0, error_rate = 0;
};

io::Json class_results(const Dataset& dataset, const Confusion& confusion, const Scores& scores,
                       const std::vector<SvmScores>& svms) {
  io::Json classes;
  for (std::size_t c = 0; c < svms.size(); ++c) {
    io::Json fields = scores.classes[c].as_class(dataset.classes[c]);
    fields.update({{"precision", confusion.precision(c)},
                   {"average_precision", svms[c].average_precision},
                   {"error_rate", svms[c].error_rate}});
    classes.push_back(std::move(fields));
  }
  return classes;
}

io::Json run_facts(Folds folds) {
  const SolverSummary& solver = folds[0].solver;
  const Dataset& dataset = folds[0].workspace.dataset;
  return {{"images", dataset.size()},
          {"skipped", dataset.inputs - dataset.size() - dataset.unlabelled},
          {"unlabelled", dataset.unlabelled},
          {"protocol", protocol_name(dataset)},
          {"solver", solver.name},
          {"exact", solver.exact},
          {"converged", std::ranges::all_of(folds, [](const FitResult& fit) { return fit.svms.converged; })},
          {"landmarks", solver.landmarks},
          {"multi_label", !dataset.labels.exclusive()}};
}

using Rows = std::vector<const HeldOutImage*>;

// Collective. Scores the classes of --positive against all others, with the threshold of each image's fold.
std::optional<ClassScores> flagging_scores(Folds folds, const Rows& rows) {
  if (folds[0].options.positive.empty()) return std::nullopt;
  const Workspace& workspace = folds[0].workspace;
  std::vector<ScoredImage> flagged;
  for (const HeldOutImage* row : rows) {
    const OperatingPoint& point = folds[workspace.dataset.folds[row->image]].confidence.operating_point;
    flagged.push_back(row->scored.flagged(point, row->positive_score));
  }
  return flagging_scores_of(workspace.job.world, flagged);
}

// Collective. The metrics of `rows`, the images that have one `value` in the column of --report-by.
io::Json stratum_results(Folds folds, const std::string& value, const Rows& rows) {
  const Workspace& workspace = folds[0].workspace;
  ScoredImages images;
  for (const HeldOutImage* row : rows) images.push_back(&row->scored);
  const Scores scores = scores_of(workspace.job.world, images, workspace.class_count());
  const std::size_t baseline_hits =
      workspace.job.world.allreduce_sum(std::ranges::count(rows, true, &HeldOutImage::baseline_is_right));
  io::Json fields{{"value", value}, {"images", scores.images}, {"groups", scores.units}};
  fields["classes"] = std::ranges::count_if(scores.classes, [](const ClassScores& one) { return one.support > 0; });
  scores.add_to(fields);
  fields["baseline_accuracy"] = static_cast<double>(baseline_hits) / static_cast<double>(scores.images);
  if (const auto flagging = flagging_scores(folds, rows)) {
    flagging->recall.add_to(fields, "sensitivity");
    flagging->specificity.add_to(fields, "specificity");
  }
  return fields;
}

// Collective. A warning if the value in `column`, such as the hospital, nearly determines the label; otherwise empty.
std::string confounding_warning(const Workspace& workspace, const std::string& column) {
  const Dataset& dataset = workspace.dataset;
  std::vector<io::ConfounderRow> clues;
  for (const io::Entry& entry : workspace.entries) {
    if (!dataset.takes(entry)) continue;
    clues.push_back({.value = io::Key().with(entry.stratum).value(),
                     .label = io::Key().with(entry.label).value(),
                     .unit = dataset.copies.linked_units[place_in(dataset.contents, entry.content)]});
  }
  return io::confounder_warning(workspace.job.world, column, std::move(clues));
}

// Collective. The counts of near-copies and of leaked images, and the accuracy without the leaked images.
io::Json leak_fields(const Workspace& workspace, const HeldOut& held_out) {
  const Copies& copies = workspace.dataset.copies;
  std::vector<GroupValue> hits;
  for (const HeldOutImage& row : held_out.images) {
    if (copies.leaked[row.image] == 0) hits.push_back({row.scored.unit, row.right() ? 1 : 0});
  }
  io::Json fields{{"near_copies", copies.were_looked_for ? io::Json(copies.images) : io::Json()},
                  {"copy_groups", copies.groups.size()},
                  {"leaked", workspace.job.world.allreduce_sum(held_out.images.size() - hits.size())}};
  rate_of(sums_by_unit(workspace.job.world, std::move(hits))).add_to(fields, "accuracy_without_leaked");
  return fields;
}

// Collective. The baseline's metrics, and their paired differences from imk's `scores`.
io::Json baseline_fields(const Job& job, const HeldOut& held_out, const Scores& scores) {
  std::vector<GroupValue> gains;
  for (const HeldOutImage& row : held_out.images) {
    gains.push_back({row.scored.unit, (row.right() ? 1 : 0) - (row.baseline_is_right ? 1 : 0)});
  }
  const GroupSums sums = sums_by_unit(job.world, std::move(gains));
  io::Json fields;
  held_out.baseline.add_to(fields);
  fields["difference"] = sums.mean();
  fields["interval"] = {sums.difference_interval().low, sums.difference_interval().high};
  auc_difference(job.world, scores, held_out.baseline).add_to(fields, "auc_difference");
  return {{"baseline", fields}};
}

// Collective. The fields for --report-by, which are null without that option.
io::Json stratum_fields(Folds folds, const HeldOut& held_out) {
  const Workspace& workspace = folds[0].workspace;
  const std::string& column = folds[0].options.corpus.columns.stratum;
  io::Json fields{{"by_column", nullptr}, {"by_warning", nullptr}, {"by", nullptr}};
  if (column.empty()) return fields;
  std::map<std::string, Rows> strata;
  std::set<std::string> values;
  for (const HeldOutImage& row : held_out.images) {
    const std::string& value = workspace.local_entry(row.entry).stratum;
    values.insert(value);
    strata[value].push_back(&row);
  }
  fields["by_column"] = column;
  if (const std::string statement = confounding_warning(workspace, column); !statement.empty())
    fields["by_warning"] = statement;
  for (const std::string& value : mpi::set_union(workspace.job.world, std::move(values))) {
    fields["by"].push_back(stratum_results(folds, value, strata[value]));
  }
  return fields;
}

io::Json operating_point_fields(Folds folds, const std::optional<ClassScores>& flagging) {
  if (!flagging) return {{"operating_point", nullptr}};
  std::vector<double> thresholds;
  thresholds.reserve(folds.size());
  for (const FitResult& fit : folds) thresholds.push_back(fit.confidence.operating_point.threshold);
  io::Json fields{
      {"positive", pick(folds[0].workspace.dataset.classes, folds[0].confidence.operating_point.classes)},
      {"target", folds[0].options.sensitivity},
      {"threshold", std::accumulate(thresholds.begin(), thresholds.end(), 0.0) / static_cast<double>(folds.size())},
      {"thresholds", thresholds}};
  flagging->add_as_flagging(fields);
  return {{"operating_point", fields}};
}

}  // namespace

Evaluation write_results(Folds folds) {
  const Workspace& workspace = folds[0].workspace;
  const Job& job = workspace.job;
  const Dataset& dataset = workspace.dataset;
  HeldOut held_out = held_out_results(folds);
  const ScoredImages images = scored_parts(held_out.images, &HeldOutImage::scored);
  Scores scores = scores_of(job.world, images, workspace.class_count());
  Rows rows;
  for (const HeldOutImage& row : held_out.images) rows.push_back(&row);
  Evaluation evaluation{.flagging = flagging_scores(folds, rows),
                        .confidence = confidence_bins(job.world, images, dataset.labels.exclusive())};
  const auto [all, by_fold, commonest] = Confusions(workspace, held_out.images);
  std::vector<SvmScores> svms;
  for_each_class(folds, [&](std::size_t c, const std::vector<float>& values, const Targets& labels) {
    svms.push_back({average_precision(values, labels, c), error_rate(values, labels, c)});
  });
  svms = job.world.gather(std::move(svms));
  const std::array breakdowns{baseline_fields(job, held_out, scores), leak_fields(workspace, held_out),
                              operating_point_fields(folds, evaluation.flagging), stratum_fields(folds, held_out)};
  write_tables(workspace, held_out.images);
  for (HeldOutImage& row : held_out.images) row.scored.probabilities = std::vector<float>();
  evaluation.held_out = std::move(held_out.images);
  if (!job.world.is_root()) return evaluation;

  std::vector<double> precisions;
  for (std::size_t c = 0; c < svms.size(); ++c) {
    if (all.support(c) > 0) precisions.push_back(svms[c].average_precision);
  }
  io::Json fields = run_facts(folds);
  scores.add_to(fields);
  fields.update({{"calibration_error", calibration_error(evaluation.confidence)},
                 {"macro_f1", all.macro_f1()},
                 {"mean_average_precision", mean_and_deviation(precisions).mean},
                 {"majority_baseline", static_cast<double>(commonest) / static_cast<double>(dataset.held_out.size())},
                 {"groups", scores.units}});
  for (const io::Json& more : breakdowns) fields.update(more);
  fields["dropped_classes"] = dataset.dropped_classes;
  fields["classes"] = class_results(dataset, all, scores, svms);
  for (std::size_t fold = 0; fold < folds.size(); ++fold) {
    fields["folds"].push_back(fold_results(folds[fold], by_fold[fold], dataset.absent_classes[fold]));
  }
  write_results_file(workspace.run.results(), fields, by_fold);
  evaluation.classes = std::move(scores.classes);
  return evaluation;
}

}  // namespace imk
