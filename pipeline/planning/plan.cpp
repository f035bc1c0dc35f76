#include "pipeline/planning/plan.hpp"

#include "io/error.hpp"
#include "io/store/format.hpp"
#include "io/system/machine.hpp"
#include "io/text/json.hpp"
#include "io/text/text.hpp"
#include "pipeline/arrays/simd.hpp"
#include "pipeline/cluster/distinct_centers.hpp"
#include "pipeline/planning/memory.hpp"

namespace imk {
namespace {

constexpr double kTuneSample = 4000, kTuneSamplePerClass = 10;
// With discriminative centers, tuning encodes and compares each image once for every inner fold.
constexpr double kDiscriminativeTuneSample = 2000;

Plan with_room(const Workload& work, Plan plan) {
  const MemoryNeeds needs(work, plan);
  plan.tuning_room = needs.room_for(needs.tuning);
  plan.solver_room = needs.room_for(needs.solving);
  return plan;
}

Plan plan_with(const Solver& solver, const Workload& work) {
  const double usual_sample = std::max(searches_centers(work.options) ? kDiscriminativeTuneSample : kTuneSample,
                                       kTuneSamplePerClass * work.classes);
  const bool large = work.largest_train > kMostImagesForLibsvm;
  Plan plan{.solver_name = solver.traits.name,
            .tune_sample = work.options.tune_sample > 0 ? work.options.tune_sample : whole(usual_sample),
            .batched_tuning = solver.traits.partitioned || (large && !solver.traits.whole_gram)};
  solver.complete(work, plan);
  return plan;
}

// Whether the --memory that the user gave is too small for the whole Gram matrix, even with one rank and one thread.
// The actual job and machine are ignored, because they must not affect the results.
bool ruled_out_by_options(const Plan& plan, Workload work) {
  if (work.options.memory == 0 || !plan.solver().traits.whole_gram) return false;
  work.nodes = work.ranks_per_node = work.threads = 1;
  work.memory = work.options.memory;
  work.shared_memory = HUGE_VAL;
  return MemoryNeeds(work, plan).least() > work.memory;
}

const char* disk_advice(const Workload& work, const Plan& plan) {
  if (work.described() * work.shard_bytes_per_image() > disk_needed(work, plan) / 2) return "lower --max-points";
  if (work.options.no_model) return "use fewer images with --limit";
  return plan.landmarks == 0 ? "use fewer --centers or --no-model" : "use fewer --centers or --landmarks";
}

}  // namespace

Plan choose_plan(const Workload& work) {
  const Workload full = work.with_all_outputs();
  Plan plan;
  for (const Solver* solver : solvers_for(work.options)) {
    plan = plan_with(*solver, full);
    if (full.largest_train <= solver->traits.most_images && !ruled_out_by_options(plan, full)) break;
  }
  return with_room(work, plan);
}

void check_centers(const Workload& work) {
  if (work.options.kernel.kind == KernelKind::kMatching || work.options.centers_from == CentersFrom::kUniform) return;
  for (const Workload::Feature& feature : work.features) {
    const double descriptors = work.cluster_sample(feature);
    if (feature.centers <= std::max<double>(kCentersAlwaysAllowed, descriptors)) continue;
    const bool sampled = descriptors < work.largest_train * feature.points;
    throw io::InputError("--centers {:.0f} is more than the {:.0f} descriptors that they are made from; use fewer{}",
                         feature.centers, descriptors, sampled ? ", or a larger --cluster-sample" : "");
  }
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
      "{} needs up to {} of disk space, and has {}. Free some space, put the run on another disk, or {}",
      run.root().string(), io::byte_size(needed), io::byte_size(room), disk_advice(work, plan));
}

std::string describe_plan(const Workload& work, const Plan& plan) {
  std::string text = plan.solver_name;
  text += plan.summary().exact ? " (exact)" : fmt::format(" (approximate, {} landmarks)", plan.landmarks);
  if (static_cast<double>(plan.tune_sample) < work.largest_train) {
    text += fmt::format("; sigma and C are chosen on a stratified sample of {} training images", plan.tune_sample);
  }
  return text;
}

Plan recorded_plan(const Job& job, const io::RunDirectory& run, const Workload& work, const io::Key& key) {
  Plan plan = choose_plan(work);
  std::string instruction_set = instruction_set_name();
  const auto old = io::read_json_if_sound(run.plan());
  if (old.is_object() && old.value("key", "") == key.hex()) {
    plan = {.solver_name = old.at("solver"),
            .landmarks = old.at("landmarks"),
            .tune_sample = old.at("tune_sample"),
            .batched_tuning = old.value("batched_tuning", false)};
    if (old.value("instruction_set", "") != instruction_set) {
      job.warn(
          fmt::format("this run began with the {} instruction set and goes on with {}, so the last digits of its "
                      "results may differ from an unbroken run's",
                      old.value("instruction_set", ""), instruction_set));
    }
    old.at("instruction_set").get_to(instruction_set);
  }
  io::write_json(run.plan(), {{"format_version", io::format_version_of("plan")},
                              {"key", key.hex()},
                              {"solver", plan.solver_name},
                              {"landmarks", plan.landmarks},
                              {"tune_sample", plan.tune_sample},
                              {"batched_tuning", plan.batched_tuning},
                              {"instruction_set", instruction_set}});
  // A cache fills all the memory that it is given, so leave a part of the node to the operating system.
  constexpr double kMostShareOfNode = 0.9;
  Workload here = work;
  here.memory = std::min(work.memory, kMostShareOfNode * io::physical_memory());
  return with_room(here, plan);
}

}  // namespace imk
