#include "pipeline/outputs/curves.hpp"

#include <fmt/format.h>

namespace imk {
namespace {

constexpr std::size_t kCoveragePoints = 100, kDrawnCurves = 6, kSimilarityBins = 10;

// Accuracy among the most confident images, as more and more are taken.
io::Json coverage(const Job& job, const std::vector<HeldOutImage>& held_out) {
  using Turn = std::tuple<double, std::size_t, bool>;  // minus the probability, the entry, and whether it is right
  std::vector<Turn> turns;
  turns.reserve(held_out.size());
  for (const HeldOutImage& row : held_out) turns.emplace_back(-row.probability, row.entry, row.right());
  turns = mpi::sample_sort(job.world, std::move(turns), std::identity());
  const std::size_t total = job.world.allreduce_sum(turns.size());
  std::size_t taken = job.world.exscan_sum(turns.size());
  std::size_t right =
      job.world.exscan_sum(std::ranges::count_if(turns, [](const Turn& turn) { return std::get<bool>(turn); }));
  std::vector<std::array<double, 3>> own;
  for (const auto& [minus_probability, entry, is_right] : turns) {
    right += is_right ? 1 : 0;
    ++taken;
    if (taken * kCoveragePoints / total == (taken - 1) * kCoveragePoints / total) continue;
    own.push_back({static_cast<double>(taken), static_cast<double>(right), -minus_probability});
  }
  io::Json points;
  for (const auto& [images, hits, probability] : job.world.gather(std::move(own))) {
    points.push_back(
        {{"coverage", images / static_cast<double>(total)}, {"accuracy", hits / images}, {"probability", probability}});
  }
  return points;
}

io::Json curve_of(const std::string& name, double auc, const std::vector<CurvePoint>& points) {
  io::Json rows;
  for (const CurvePoint& point : points) {
    const io::Json threshold = std::isnan(point.threshold) ? io::Json() : io::Json(point.threshold);
    const io::Json row{threshold, point.recall, point.false_positive_rate, point.precision};
    if (rows.empty() || rows.back() != row) rows.push_back(row);
  }
  return {{"name", name}, {"auc", auc}, {"points", rows}};
}

// At each step of recall. It has no thresholds.
io::Json mean_curve(const std::vector<ClassScores>& classes) {
  const auto count = static_cast<double>(classes.size());
  std::vector<CurvePoint> mean(classes[0].curve.size(), {.threshold = NAN});
  double auc = 0;
  for (const ClassScores& scores : classes) {
    auc += scores.auc.value / count;
    for (std::size_t step = 0; step < mean.size(); ++step) {
      mean[step].recall = static_cast<double>(step + 1) / static_cast<double>(mean.size());
      mean[step].false_positive_rate += scores.curve[step].false_positive_rate / count;
      mean[step].precision += scores.curve[step].precision / count;
    }
  }
  return curve_of(fmt::format("mean of {} classes", classes.size()), auc, mean);
}

// Of many classes, their mean and the worst.
io::Json class_curves(const std::vector<std::string>& names, const std::vector<ClassScores>& classes) {
  Indices drawn = first_indices(classes.size());
  std::erase_if(drawn, [&](std::size_t c) { return classes[c].curve.empty(); });
  io::Json curves = io::Json::array();
  if (drawn.size() > kDrawnCurves) {
    curves.push_back(mean_curve(pick(classes, drawn)));
    std::ranges::stable_sort(drawn, {}, [&](std::size_t c) { return classes[c].auc.value; });
    drawn.resize(kDrawnCurves - 1);
  }
  for (const std::size_t c : drawn) curves.push_back(curve_of(names[c], classes[c].auc.value, classes[c].curve));
  return curves;
}

// The most similar come first.
io::Json accuracy_by_similarity(const Workspace& workspace, const std::vector<HeldOutImage>& held_out) {
  io::Json bins = io::Json::array();
  const Copies& copies = workspace.dataset.copies;
  if (copies.nearest_training.empty()) return bins;
  std::vector<std::vector<GroupValue>> hits(kSimilarityBins);
  for (const HeldOutImage& row : held_out) {
    const float similarity = copies.nearest_training[row.image];
    if (std::isnan(similarity)) continue;
    const auto bin = static_cast<std::size_t>(kSimilarityBins * std::max(0.0, double{similarity}));
    hits[std::min(bin, kSimilarityBins - 1)].push_back({row.scored.unit, row.right() ? 1 : 0});
  }
  for (std::size_t bin = kSimilarityBins; bin-- > 0;) {
    const GroupSums sums = sums_by_unit(workspace.job.world, std::move(hits[bin]));
    if (sums.images() == 0) continue;
    bins.push_back({{"from", static_cast<double>(bin) / kSimilarityBins},
                    {"to", static_cast<double>(bin + 1) / kSimilarityBins},
                    {"images", sums.images()}});
    rate_of(sums).add_to(bins.back(), "accuracy");
  }
  return bins;
}

}  // namespace

io::Json report_curves(const Workspace& workspace, const Evaluation& evaluation) {
  io::Json confidence;
  for (const ConfidenceBin& bin : evaluation.confidence) {
    confidence.push_back({{"count", bin.count}, {"probability", bin.probability}, {"share_right", bin.share_right}});
  }
  return {{"curves", class_curves(workspace.dataset.classes, evaluation.classes)},
          {"flagging", class_curves({"positive"}, {evaluation.flagging.value_or(ClassScores())})},
          {"confidence", confidence},
          {"coverage", coverage(workspace.job, evaluation.held_out)},
          {"similarity", accuracy_by_similarity(workspace, evaluation.held_out)}};
}

}  // namespace imk
