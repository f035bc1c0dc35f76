#include "pipeline/training/tuning/inner_svms.hpp"

#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/training/smo/batched_svms.hpp"

namespace imk {
namespace {

// This rank's rows of one fold: their local indices, and their positions in InnerSvms::images.
struct LocalFold {
  Indices places;
  std::vector<std::uint32_t> positions;
};

// Solves the mixes in the range `kernels` of `group` as one batch. `whole` has their Gram matrices, or is null if
// kernel columns are to be computed on demand.
void solve_folds(KernelSource& source, PartitionedEncodings& rows, const InnerSvms& svms, const FoldKernels& group,
                 Range kernels, TiledGram* whole, double room, GridDecisions& decisions) {
  const auto timer = source.job().time("svm");
  const bool mirror = mirrored(svms.classes, source.workspace().dataset);
  SvmBatch batch{.family = {group.layers, pick(group.mixes, indices_in(kernels)), whole},
                 .local_folds = std::vector<int>(rows.local_rows().size()),
                 .costs = svms.costs,
                 .rare_cost = svms.rare_cost,
                 .key = svms.key.with(svms.folds, svms.classes, group.folds, kernels.first)};
  std::array<LocalFold, kInnerFolds + 1> local;
  for (std::size_t place = 0; place < rows.local_rows().size(); ++place) {
    const std::uint32_t position = rows.local_rows()[place];
    const int fold = svms.folds[position];
    batch.local_folds[place] = fold == static_cast<int>(kNoInnerFold) ? kNeverTrained : fold;
    local.at(static_cast<std::size_t>(fold)).places.push_back(place);
    local.at(static_cast<std::size_t>(fold)).positions.push_back(position);
  }
  for (std::size_t kernel = 0; kernel < kernels.size(); ++kernel) {
    for (const std::size_t label : std::span(svms.classes).first(mirror ? 1 : svms.classes.size())) {
      for (const int fold : group.folds) batch.problems.push_back({kernel, static_cast<int>(label), fold});
    }
  }

  std::size_t in_transit = 0;
  const auto post_values = [&](std::size_t cost, const SmoRounds::Problem& problem, Outcome outcome) {
    const std::size_t point = (kernels.first + problem.kernel) * svms.costs.size() + cost;
    const auto label = static_cast<std::size_t>(problem.label);
    const LocalFold& fold = local.at(static_cast<std::size_t>(problem.held_out));
    const auto post = [&](std::size_t as_label, double sign, double bias) {
      GridDecisions::Part part{point, as_label, fold.positions};
      for (const std::size_t place : fold.places) {
        part.values.push_back(static_cast<float>(sign * problem.rows.output(place) + bias));
      }
      decisions.post(part);
    };
    if (outcome == Outcome::kInseparable) return decisions.post_inseparable(point, label);
    post(label, 1, problem.verdict.bias);
    if (mirror) post(1, -1, problem.verdict.mirrored_bias());
    in_transit += svms.images.size() / kInnerFolds;
    if (in_transit < kValuesInTransit) return;
    decisions.deliver();
    in_transit = 0;
  };
  solve_batch(source, rows, batch, room, post_values);
  decisions.deliver();
}

}  // namespace

void solve_inner_folds(KernelSource& source, const InnerSvms& svms, const Plan& plan, GridDecisions& decisions) {
  if (plan.batched_tuning) {
    PartitionedEncodings& rows = source.partition(svms.images, features_of(svms.layers));
    for (const FoldKernels& group : svms.kernels) {
      solve_folds(source, rows, svms, group, {0, group.mixes.size()}, /*whole=*/nullptr, plan.tuning_room, decisions);
    }
    return;
  }
  // By symmetry, a whole matrix takes half the work of its columns, and the gathered solver reuses it.
  TiledGram& whole = source.gram(svms.images, svms.layers);
  PartitionedEncodings rows(source.workspace(), source.encoder(), svms.images, /*features=*/{});
  for (const FoldKernels& group : svms.kernels) {
    for (const Range kernel : runs_of(group.mixes.size(), 1)) {
      solve_folds(source, rows, svms, group, kernel, &whole, plan.tuning_room, decisions);
    }
  }
}

}  // namespace imk
