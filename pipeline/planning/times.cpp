#include "pipeline/planning/times.hpp"

#include "pipeline/training/baseline.hpp"
#include "pipeline/training/calibration/calibration_set.hpp"
#include "pipeline/training/centers/center_axes.hpp"
#include "pipeline/training/centers/center_search.hpp"
#include "pipeline/training/tuning/tuning_costs.hpp"

namespace imk {
namespace {

// Seconds of one core for the steps that `measure_speeds` does not time, measured on real corpora.
constexpr double kIndexPerImage = 12e-6, kNearCopiesPerImage = 40e-6, kShardFile = 3e-3;
constexpr double kProblemsPerClass = 3;  // problems that can be solved at once: one for each inner fold

void add_fit(const Workload& work, const Plan& plan, const Speeds& speeds, std::size_t fit, Effort& effort) {
  const Options& options = work.options;
  const double train = work.fit_trains[fit], sample = std::min(train, static_cast<double>(plan.tune_sample));
  effort.cluster += work.center_sets() * work.images * kShardByteSeconds * work.shard_bytes_per_image();
  effort.cluster += axes_seconds(work, train, speeds);
  if (searches_centers(options)) {
    effort.cluster += search_seconds(work, train, speeds);
    effort.select += speeds.select * sample;
  }
  if (options.kernel.kind == KernelKind::kIntermediate && options.centers_from != CentersFrom::kUniform) {
    const double samples = std::max(1.0, work.center_sets() / 2);
    effort.cluster += speeds.cluster * samples * static_cast<double>(options.cluster_iterations);
  }
  add_tuning_effort(work, plan, sample, speeds, effort);
  if (sample < train) effort.select += speeds.select * train;
  plan.solver().add_effort(work, plan, train, speeds, effort);
  const double support = plan.solver().likely_support(work, plan, train);
  double tests = work.fit_tests[fit];
  if (!plan.solver().traits.validates && sample < train) {
    // Calibration solves once more, and for a threshold it may need each inner fold too.
    const double rows = outgrows_tuning(train, sample) ? support : kInnerTrainShare * train;
    effort.select += speeds.select * rows;
    plan.solver().add_effort(work, plan, rows, speeds, effort);
    tests += calibration_set_size(train, work.classes);
  }
  for (std::size_t fold = 0; fold < kInnerFolds && sample < train && !options.positive.empty(); ++fold) {
    effort.select += speeds.select * kInnerTrainShare * train;
    plan.solver().add_effort(work, plan, kInnerTrainShare * train, speeds, effort);
  }
  effort.select += speeds.select * tests;
  effort.gram += speeds.gram * tests * support;
}

io::Json seconds_of_fits(const Workload& work, const Effort& effort) {
  const double cores = work.cores(), class_cores = std::min(cores, kProblemsPerClass * work.classes);
  return {{"cluster", effort.cluster / cores},
          {"select", effort.select / cores},
          {"gram", effort.gram / cores},
          {"svm", effort.class_svm / class_cores + effort.parallel_svm / cores + effort.serial_svm}};
}

}  // namespace

io::Json stage_seconds(const Workload& work, const Plan& plan, const Speeds& speeds) {
  const double storing = 2 * kShardByteSeconds * work.shard_bytes_per_image();  // to pack, and to write
  const double extracting = work.described() * (speeds.read + speeds.extract + storing) + work.shards() * kShardFile;
  const double on_gpus = work.described() * speeds.gpu / (work.nodes * work.ranks_per_node);
  const double hashing =
      work.stored * speeds.read + (work.looks_for_near_copies ? work.images * kNearCopiesPerImage : 0);
  io::Json stages{{"index", work.inputs * kIndexPerImage / (work.nodes * work.ranks_per_node) + hashing / work.cores()},
                  {"extract", std::max(on_gpus, extracting / std::min(work.cores(), work.shards() * work.threads))}};
  Effort effort;
  for (std::size_t fit = 0; fit < work.fit_trains.size(); ++fit) add_fit(work, plan, speeds, fit, effort);
  stages.update(seconds_of_fits(work, effort));
  stages["baseline"] = work.images * storing / work.cores() + baseline_seconds(work, speeds);
  return stages;
}

double labelling_seconds(const Workload& work, const Plan& plan, const Speeds& speeds) {
  const double support = plan.solver().likely_support(work, plan, work.model_train);
  const double listing = work.inputs * kIndexPerImage / (work.nodes * work.ranks_per_node);
  return listing + work.stored * (speeds.select + speeds.gram * support) / work.cores();
}

double total_seconds(const io::Json& stages) {
  double seconds = 0;
  for (const double stage : stages) seconds += stage;
  return seconds;
}

std::vector<double> fit_seconds(const Workload& work, const Plan& plan, const Speeds& speeds) {
  std::vector<double> seconds;
  for (std::size_t fit = 0; fit < work.fit_trains.size(); ++fit) {
    Effort effort;
    add_fit(work, plan, speeds, fit, effort);
    seconds.push_back(total_seconds(seconds_of_fits(work, effort)));
  }
  return seconds;
}

}  // namespace imk
