#include "pipeline/outputs/breakdowns.hpp"

#include "io/corpus/telltales.hpp"

namespace imk {
namespace {

using Rows = std::vector<const HeldOutImage*>;

std::optional<ClassScores> flagging_scores_of(Folds folds, const Rows& rows) {
  if (folds[0].options.positive.empty()) return std::nullopt;
  const Workspace& workspace = folds[0].workspace;
  std::vector<ScoredImage> flagged;
  for (const HeldOutImage* row : rows) {
    const OperatingPoint& point = folds[workspace.dataset.folds[row->image]].confidence.operating_point;
    flagged.push_back(row->scored.flagged(point, row->positive_score));
  }
  const Scores scores = scores_of(workspace.job.world, scored_parts(flagged), /*classes=*/2);
  return workspace.job.world.is_root() ? scores.classes[1] : ClassScores();
}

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
  if (const auto flagging = flagging_scores_of(folds, rows)) {
    flagging->recall.add_to(fields, "sensitivity");
    flagging->specificity.add_to(fields, "specificity");
  }
  return fields;
}

std::string telltale_of(const Workspace& workspace, const std::string& column) {
  const Dataset& dataset = workspace.dataset;
  std::vector<io::Clue> clues;
  for (const io::Entry& entry : workspace.entries) {
    if (!dataset.takes(entry)) continue;
    clues.push_back({.value = io::Key().with(entry.stratum).value(),
                     .label = io::Key().with(entry.label).value(),
                     .unit = dataset.copies.linked_units[place_in(dataset.contents, entry.content)]});
  }
  return io::telltale_statement(workspace.job.world, column, std::move(clues));
}

}  // namespace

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

io::Json stratum_fields(Folds folds, const HeldOut& held_out) {
  const Workspace& workspace = folds[0].workspace;
  const std::string& column = folds[0].options.corpus.columns.stratum;
  io::Json fields{{"by_column", nullptr}, {"by_warning", nullptr}, {"by", nullptr}};
  if (column.empty()) return fields;
  std::map<std::string, Rows> strata;
  std::set<std::string> values;
  for (const HeldOutImage& row : held_out.images) {
    strata[*values.insert(workspace.local_entry(row.entry).stratum).first].push_back(&row);
  }
  fields["by_column"] = column;
  if (const std::string statement = telltale_of(workspace, column); !statement.empty())
    fields["by_warning"] = statement;
  for (const std::string& value : mpi::set_union(workspace.job.world, std::move(values))) {
    fields["by"].push_back(stratum_results(folds, value, strata[value]));
  }
  return fields;
}

std::optional<ClassScores> flagging_scores(Folds folds, const HeldOut& held_out) {
  Rows rows;
  for (const HeldOutImage& row : held_out.images) rows.push_back(&row);
  return flagging_scores_of(folds, rows);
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

}  // namespace imk
