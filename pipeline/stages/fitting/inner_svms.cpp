#include "pipeline/stages/fitting/inner_svms.hpp"

#include "pipeline/stages/fitting/batched_svms.hpp"

namespace imk {
namespace {

constexpr int kOutside = kInnerFolds;

Partition partition_of(const std::vector<int>& folds, int fold) {
  Partition partition = hold_out(folds, fold);
  std::erase_if(partition.train, [&](std::size_t image) { return folds[image] == kOutside; });
  return partition;
}

// For each cost, the held-out images' values, or none if there is no hard margin.
std::vector<std::vector<float>> libsvm_values(const PrecomputedGram& gram, const Partition& partition,
                                              const Targets& labels, std::size_t label, std::span<const double> costs) {
  std::vector<std::vector<float>> by_cost;
  for (const Svm& svm : train_one_against_rest(gram, partition.train, labels, label, costs)) {
    auto& values = by_cost.emplace_back(svm.separable() ? partition.test.size() : 0);
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = static_cast<float>(svm.decision(gram, partition.test[i]));
  }
  return by_cost;
}

// A rank's rows of one fold: their places among its own, and their positions among the tuning images.
struct OwnFold {
  Indices places;
  std::vector<std::uint32_t> positions;
};

}  // namespace

void judge_by_libsvm(BlockSource& source, const InnerSvms& svms, GridDecisions& decisions) {
  Job& job = source.job();
  GatheredGram& layers = source.gram(svms.images, svms.layers);
  const auto timer = job.time("svm");
  const Targets labels = source.workspace().labels(svms.images);
  const Indices sizes = labels.counts(source.workspace().class_count());
  const Indices& classes = svms.classes;
  std::vector<Partition> partitions;
  Tasks tasks{"tuning"};
  for (const int fold : svms.used_folds()) {
    const auto train = static_cast<double>(partitions.emplace_back(partition_of(svms.folds, fold)).train.size());
    for (const std::size_t label : classes) {
      tasks.costs.push_back(train * std::sqrt(static_cast<double>(sizes[label]) + 1));
    }
  }
  for (std::size_t mix = 0; mix < svms.mixes.size(); ++mix) {
    const std::size_t point = mix * svms.costs.size();
    const PrecomputedGram gram = layers.for_libsvm(svms.mixes[mix], tasks);
    run_tasks(job, tasks, [&](std::size_t task) {
      const Partition& partition = partitions[task / classes.size()];
      const std::size_t label = classes[task % classes.size()];
      const auto by_cost =
          source.journal().remember(svms.key.with(point, partition.test, static_cast<int>(label)),
                                    [&] { return libsvm_values(gram, partition, labels, label, svms.costs); });
      for (std::size_t cost = 0; cost < by_cost.size(); ++cost) {
        if (by_cost[cost].empty()) {
          decisions.post_inseparable(point + cost, label);
        } else {
          decisions.post({point + cost, label, {partition.test.begin(), partition.test.end()}, by_cost[cost]});
        }
      }
    });
    decisions.deliver();
  }
}

void judge_by_batched_smo(BlockSource& source, const InnerSvms& svms, double room, GridDecisions& decisions) {
  SpreadItems& rows = source.spread(svms.images, features_of(svms.layers));
  const auto timer = source.job().time("svm");
  const bool mirror = mirrored(svms.classes, source.workspace().dataset);
  SvmBatch batch{.family = {svms.layers, svms.mixes},
                 .own_folds = std::vector<int>(rows.own_images().size()),
                 .costs = svms.costs,
                 .key = svms.key.with(svms.folds, svms.classes)};
  std::array<OwnFold, kInnerFolds + 1> own;
  for (std::uint32_t position = 0; position < svms.images.size(); ++position) {
    const std::uint32_t place = rows.own_place(svms.images[position]);
    if (place == SpreadItems::kAbsent) continue;
    const int fold = svms.folds[position];
    batch.own_folds[place] = fold == kOutside ? kJudgedOnly : fold;
    own.at(static_cast<std::size_t>(fold)).places.push_back(place);
    own.at(static_cast<std::size_t>(fold)).positions.push_back(position);
  }
  const std::vector<int> folds = svms.used_folds();
  for (std::size_t kernel = 0; kernel < svms.mixes.size(); ++kernel) {
    for (const std::size_t label : std::span(svms.classes).first(mirror ? 1 : svms.classes.size())) {
      for (const int fold : folds) batch.problems.push_back({kernel, static_cast<int>(label), fold});
    }
  }

  std::size_t in_transit = 0;
  const auto take = [&](std::size_t cost, const SmoRounds::Problem& problem, Outcome outcome) {
    const std::size_t point = problem.kernel * svms.costs.size() + cost;
    const auto label = static_cast<std::size_t>(problem.label);
    const OwnFold& fold = own.at(static_cast<std::size_t>(problem.held_out));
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
  solve_batch(source, rows, batch, room, take);
  decisions.deliver();
}

}  // namespace imk
