#include "pipeline/stages/planning/plan.hpp"

#include "io/error.hpp"
#include "io/json.hpp"
#include "io/machine.hpp"
#include "io/text.hpp"
#include "pipeline/arrays/simd.hpp"
#include "pipeline/stages/fitting/clustering.hpp"
#include "pipeline/stages/fitting/tuning.hpp"
#include "pipeline/stages/planning/memory.hpp"

namespace imk {
namespace {

constexpr double kTuneSample = 4000, kTuneSamplePerClass = 10, kLeastTuneSample = 200;

Plan with_spare_memory(const Workload& work, Plan plan) {
  plan.spare_memory = work.memory - resident_memory(work);
  return plan;
}

}  // namespace

Plan choose_plan(const Workload& work) {
  std::size_t tune_sample = work.options.tune_sample;
  if (tune_sample == 0) {
    const auto tuning_fits = [&](std::size_t size) {
      return resident_memory(work) + tuning_memory(work, static_cast<double>(size)) <= work.memory;
    };
    tune_sample =
        largest_that(std::max(kTuneSample, kTuneSamplePerClass * work.classes), kLeastTuneSample, tuning_fits);
  }
  const auto fits = [&](const Plan& plan) { return memory_needed(work, plan) <= work.memory; };
  Plan plan;
  for (const Solver* solver : solvers_for(work.options)) {
    plan = {.solver_name = solver->traits.name, .tune_sample = tune_sample};
    solver->complete(work, fits, plan);
    if (fits(plan)) break;
  }
  return with_spare_memory(work, plan);
}

void check_memory(const Workload& work, const Plan& plan) {
  const double needed = memory_needed(work, plan);
  if (needed <= work.memory) return;
  std::string advice = plan.solver().traits.exact ? "--solver auto, which takes the first solver that fits"
                                                  : "fewer --landmarks, more nodes";
  if (work.options.kernel.kind == KernelKind::kMatching) advice = "--kernel im, which has solvers that need less";
  const double clustering = clustering_memory(work), solving = plan.solver().memory(work, plan);
  if (clustering > solving) advice = "a smaller --cluster-sample";
  if (tuning_memory(work, static_cast<double>(plan.tune_sample)) > std::max(clustering, solving)) {
    advice = "a smaller --tune-sample";
  }
  if (resident_memory(work) > work.memory / 2) advice = "fewer ranks a node with more --threads";
  throw io::InputError(
      "this run needs about {} of memory a node with the {} solver, and has {}. Give it more --memory, "
      "or use {}, or fewer images with --limit",
      io::byte_size(needed), plan.solver_name, io::byte_size(work.memory), advice);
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
  std::string text = plan.solver_name;
  text += plan.solver().traits.exact ? " (exact)" : fmt::format(" (approximate, {} landmarks)", plan.landmarks);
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
    plan = with_spare_memory(
        work,
        {.solver_name = old.at("solver"), .landmarks = old.at("landmarks"), .tune_sample = old.at("tune_sample")});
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
                              {"solver", plan.solver_name},
                              {"landmarks", plan.landmarks},
                              {"tune_sample", plan.tune_sample},
                              {"instruction_set", instruction_set}});
  return plan;
}

}  // namespace imk
