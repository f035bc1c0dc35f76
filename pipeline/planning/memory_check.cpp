#include "pipeline/planning/memory_check.hpp"

#include <utility>

#include "io/error.hpp"
#include "io/text/text.hpp"
#include "pipeline/options/values.hpp"
#include "pipeline/planning/memory.hpp"

namespace imk {
namespace {

bool fits_memory(const Workload& work, const Plan& plan) { return MemoryNeeds(work, plan).least() <= work.memory; }

bool fits_shared_memory(const Workload& work, const Plan& plan) {
  return work.ranks_per_node == 1 || MemoryNeeds(work, plan).shared() <= work.shared_memory;
}

bool fits(const Workload& work) {
  const Plan plan = choose_plan(work);
  return fits_memory(work, plan) && fits_shared_memory(work, plan);
}

// A value of --memory that suffices. More memory brings larger buffers, and perhaps another solver, so the value is
// raised until those fit too.
std::string enough_memory(Workload work, const Plan& plan) {
  constexpr double kStep = 1.02;
  while (true) {
    const double needed = std::max(MemoryNeeds(work, plan).least(), MemoryNeeds(work, choose_plan(work)).least());
    std::string size = io::memory_option(work.memory);
    if (needed <= work.memory && work.options.memory > 0) return size;
    work.memory = work.options.memory = parse_memory(io::lowercase(io::memory_option(kStep * needed)));
  }
}

// Changes the workload by one step, and returns the advice for that change, or "" if no further step is possible. A
// remedy is applied repeatedly until the work fits.
using Remedy = std::function<std::string(Workload&)>;

Remedy other_solver(const std::string& name) {
  return [name](Workload& work) -> std::string {
    if (std::exchange(work.options.solver, "") == name) return "";
    const auto is_named = [&](const Solver* solver) { return solver->traits.name == name; };
    if (std::ranges::none_of(solvers_for(work.options), is_named)) return "";
    work.options.solver = name;
    return "--solver " + name;
  };
}

Remedy halving(std::size_t Options::*option, std::size_t usual, const char* flag) {
  constexpr std::size_t kLeast = 500;
  return [=](Workload& work) {
    std::size_t& value = work.options.*option;
    value = (value > 0 ? value : usual) / 2;
    return value < kLeast ? "" : fmt::format("{} {}", flag, value);
  };
}

// The remedies that do not change the results come first.
std::vector<Remedy> remedies(const Workload& given, const Plan& plan) {
  constexpr double kMostNodes = 1024, kLeastImagesPerClass = 8;
  return {
      [](Workload& work) -> std::string {
        if (work.ranks_per_node == 1) return "";
        work.threads *= std::exchange(work.ranks_per_node, 1);
        return fmt::format("one rank a node with --threads {}", work.threads);
      },
      [](Workload& work) {
        work.threads = std::floor(work.threads / 2);
        return work.threads < 1 ? "" : fmt::format("--threads {}", work.threads);
      },
      other_solver("distributed"),
      [](Workload& work) {
        work.nodes *= 2;
        return work.nodes > kMostNodes ? "" : fmt::format("{} nodes", work.nodes);
      },
      [](Workload& work) -> std::string { return std::exchange(work.options.no_model, true) ? "" : "--no-model"; },
      halving(&Options::cluster_sample, whole(given.cluster_sample(given.features[0])), "--cluster-sample"),
      halving(&Options::tune_sample, plan.tune_sample, "--tune-sample"),
      halving(&Options::landmarks, plan.landmarks, "--landmarks"),
      other_solver("nystrom"),
      [](Workload& work) {
        work.scale_to(std::floor(work.images / 2));
        return work.images < kLeastImagesPerClass * work.classes ? "" : fmt::format("--limit {}", whole(work.images));
      },
  };
}

// The first few remedies that make the work fit, as ", or use A, or B".
std::string other_ways(const Workload& given, const Plan& plan) {
  constexpr std::size_t kMostNamed = 3;
  std::vector<std::string> ways;
  for (const Remedy& remedy : remedies(given, plan)) {
    Workload work = given;
    std::string advice = remedy(work);
    while (!advice.empty() && !fits(work)) advice = remedy(work);
    if (!advice.empty() && ways.size() < kMostNamed) ways.push_back(advice);
  }
  return ways.empty() ? "" : ", or use " + io::join(ways, ", or ");
}

}  // namespace

std::string memory_problem(const Workload& work, const Plan& plan) {
  const MemoryNeeds needs(work, plan);
  if (!fits_memory(work, plan)) {
    return fmt::format(
        "this run needs about {} of memory a node with the {} solver, and has {}. Its largest part is {} for {}. Give "
        "it --memory {}{}",
        io::byte_size(needs.least()), plan.solver_name, io::byte_size(work.memory),
        io::byte_size(needs.parts()[0].bytes), needs.parts()[0].name, enough_memory(work, plan),
        other_ways(work, plan));
  }
  if (fits_shared_memory(work, plan)) return "";
  return fmt::format(
      "the ranks of a node need about {} of shared memory with the {} solver, and /dev/shm has room for {}. Enlarge "
      "it{}",
      io::byte_size(needs.shared()), plan.solver_name, io::byte_size(work.shared_memory), other_ways(work, plan));
}

void check_memory(const Workload& work, const Plan& plan) {
  if (const std::string problem = memory_problem(work, plan); !problem.empty()) throw io::InputError("{}", problem);
}

void check_extraction_memory(const Workload& work) {
  const double needed = MemoryNeeds(work, choose_plan(work)).least_to_extract();
  if (needed <= work.memory) return;
  throw io::InputError("extraction needs about {} of memory a node, and has {}. Give it --memory {}",
                       io::byte_size(needed), io::byte_size(work.memory), io::memory_option(needed));
}

}  // namespace imk
