#include "pipeline/stages/planning/plan.hpp"

#include "io/error.hpp"
#include "io/json.hpp"
#include "io/machine.hpp"
#include "io/text.hpp"
#include "pipeline/arrays/simd.hpp"
#include "pipeline/options/table.hpp"
#include "pipeline/options/values.hpp"
#include "pipeline/stages/planning/memory.hpp"

namespace imk {
namespace {

constexpr double kTuneSample = 4000, kTuneSamplePerClass = 10, kLeastTuneSample = 200;
constexpr double kLandmarks = 4000, kLandmarksPerClass = 10, kLeastLandmarks = 100;

// The largest of `most`, 4/5 of it and so on, down to `least`, that `fits`.
std::size_t largest_that(double most, double least, const std::function<bool(std::size_t)>& fits) {
  while (most * 0.8 >= least && !fits(static_cast<std::size_t>(most))) most *= 0.8;
  return static_cast<std::size_t>(most);
}

Plan with_spare_memory(const Workload& work, Plan plan) {
  plan.spare_memory = work.memory - resident_memory(work);
  return plan;
}

}  // namespace

bool needs_inner_folds(const Options& options, std::size_t features) {
  // The model and the report need them for calibration, even where there is nothing to choose.
  return options.sigmas.size() * options.costs.size() * features > 1 || options.balance || !options.no_model ||
         !options.no_report;
}

Plan choose_plan(const Workload& work) {
  const Options& options = work.options;
  Plan plan{options.solver, options.landmarks, options.tune_sample};
  if (plan.tune_sample == 0) {
    plan.tune_sample =
        largest_that(std::max(kTuneSample, kTuneSamplePerClass * work.classes), kLeastTuneSample,
                     [&](auto size) { return resident_memory(work) + tuning_memory(work, size) <= work.memory; });
  }
  const auto fits = [&](SolverKind solver, std::size_t landmarks) {
    return memory_needed(work, {solver, landmarks, plan.tune_sample}) <= work.memory;
  };
  if (plan.solver == SolverKind::kAuto) {
    plan.solver = SolverKind::kGathered;
    if (options.kernel.kind == KernelKind::kIntermediate && !fits(plan.solver, 0)) {
      plan.solver = SolverKind::kWorkingSet;
    }
    if (plan.solver == SolverKind::kWorkingSet && !fits(plan.solver, 0) && std::isfinite(options.costs.back())) {
      plan.solver = SolverKind::kNystrom;
    }
  }
  if (plan.solver != SolverKind::kNystrom) {
    plan.landmarks = 0;
  } else if (plan.landmarks == 0) {
    plan.landmarks = largest_that(std::min(work.largest_train, std::max(kLandmarks, kLandmarksPerClass * work.classes)),
                                  std::max(kLeastLandmarks, work.classes),
                                  [&](std::size_t landmarks) { return fits(plan.solver, landmarks); });
  }
  return with_spare_memory(work, plan);
}

void check_memory(const Workload& work, const Plan& plan) {
  const double needed = memory_needed(work, plan);
  if (needed <= work.memory) return;
  std::string advice =
      plan.exact() ? "--solver auto, which takes the first solver that fits" : "fewer --landmarks, more nodes";
  if (work.options.kernel.kind == KernelKind::kMatching) advice = "--kernel im, which has solvers that need less";
  if (clustering_memory(work) > solver_memory(work, plan)) advice = "a smaller --cluster-sample";
  if (tuning_memory(work, plan.tune_sample) > std::max(clustering_memory(work), solver_memory(work, plan))) {
    advice = "a smaller --tune-sample";
  }
  if (resident_memory(work) > work.memory / 2) advice = "fewer ranks a node with more --threads";
  throw io::InputError(
      "this run needs about {} of memory a node with the {} solver, and has {}. Give it more --memory, "
      "or use {}, or fewer images with --limit",
      io::byte_size(needed), solver_name(plan.solver), io::byte_size(work.memory), advice);
}

void check_disk(const Workload& work, const Plan& plan, const io::RunDirectory& run) {
  double room = io::free_disk(run.root());
  const double needed = disk_needed(work, plan);
  if (needed <= room) return;
  for (const auto& shard : io::stored_files(run.features(), "")) {
    room += static_cast<double>(io::file_state(shard).size);
  }
  if (needed <= room) return;
  throw io::InputError(
      "{} needs up to {} of disk space, and has {}. Free some space, put the run on another disk, or "
      "lower --max-points",
      run.root().string(), io::byte_size(needed), io::byte_size(room));
}

std::string describe_plan(const Workload& work, const Plan& plan) {
  std::string text = solver_name(plan.solver);
  text += plan.exact() ? " (exact)" : fmt::format(" (approximate, {} landmarks)", plan.landmarks);
  if (static_cast<double>(plan.tune_sample) < work.largest_train) {
    text += fmt::format("; sigma and C are chosen on a stratified sample of {} training images", plan.tune_sample);
  }
  return text;
}

Plan settle_plan(const Job& job, const io::RunDirectory& run, const Workload& work, const io::Key& key, bool must_fit) {
  Plan plan = choose_plan(work);
  std::string instruction_set = instruction_set_name();
  const auto old = io::read_json_if_sound(run.plan());
  if (old.is_object() && old.value("key", "") == key.hex()) {
    const auto solver = static_cast<SolverKind>(parse_choice(old.value("solver", ""), kSolverNames));
    plan = with_spare_memory(
        work, {solver, old.at("landmarks").get<std::size_t>(), old.at("tune_sample").get<std::size_t>()});
    if (old.value("instruction_set", "") != instruction_set) {
      job.warn(
          fmt::format("this run began with the {} instruction set and goes on with {}, so the last digits of its "
                      "results may differ from an unbroken run's",
                      old.value("instruction_set", ""), instruction_set));
    }
    old.at("instruction_set").get_to(instruction_set);
  }
  if (must_fit) check_memory(work, plan);
  io::write_json(run.plan(), {{"key", key.hex()},
                              {"solver", solver_name(plan.solver)},
                              {"landmarks", plan.landmarks},
                              {"tune_sample", plan.tune_sample},
                              {"instruction_set", instruction_set}});
  return plan;
}

}  // namespace imk
