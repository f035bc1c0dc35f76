#include "pipeline/outputs/results.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "io/store/joint_file.hpp"
#include "io/text/csv.hpp"
#include "pipeline/outputs/breakdowns.hpp"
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

// With all their digits, so that the figures can be computed again from the table.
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
  using Suspect = std::pair<std::pair<double, std::size_t>, std::string>;  // its turn, and its line
  std::vector<Suspect> suspects;
  suspects.reserve(held_out.size());
  for (const HeldOutImage& row : held_out) {
    if (!row.scored.is_learnable) continue;
    suspects.emplace_back(row.turn_by_doubt(), fmt::format("{},{},{:.6f}\n", first_cells(workspace, row),
                                                           predicted_cell(workspace, row), row.label_probability));
  }
  suspects = mpi::sample_sort(job.world, std::move(suspects), &Suspect::first);
  io::write_joint_text(job.world, workspace.run.suspects(), "path,label,predicted,label_probability\n",
                       [&](const auto& add) {
                         for (const Suspect& suspect : suspects) add(suspect.second);
                       });
}

// The counts of all ranks, on the first.
struct Confusions {
  Confusions(const Workspace& workspace, const std::vector<HeldOutImage>& held_out)
      : all(workspace.class_count()), by_fold(workspace.dataset.fold_count(), all) {
    using Case = std::tuple<int, std::vector<int>, std::vector<int>>;  // a fold, labels, and what was predicted
    std::map<Case, std::size_t> own;
    for (const HeldOutImage& row : held_out) {
      ++own[{workspace.dataset.folds[row.image], row.scored.labels, row.scored.predicted}];
    }
    std::map<std::vector<int>, std::size_t> images;
    for (const auto& [kind, times] :
         workspace.job.world.gather(std::vector<std::pair<Case, std::size_t>>(own.begin(), own.end()))) {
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

// How a class's own SVM does, by its decision values.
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

}  // namespace

Evaluation write_results(Folds folds) {
  const Workspace& workspace = folds[0].workspace;
  const Job& job = workspace.job;
  const Dataset& dataset = workspace.dataset;
  HeldOut held_out = held_out_results(folds);
  const ScoredImages images = scored_parts(held_out.images, &HeldOutImage::scored);
  Scores scores = scores_of(job.world, images, workspace.class_count());
  Evaluation evaluation{.flagging = flagging_scores(folds, held_out),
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
