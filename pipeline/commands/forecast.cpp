#include "pipeline/commands/forecast.hpp"

#include "io/error.hpp"
#include "io/system/machine.hpp"
#include "io/text/json.hpp"
#include "io/text/text.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/commands/run.hpp"
#include "pipeline/commands/submission.hpp"
#include "pipeline/planning/memory.hpp"
#include "pipeline/planning/memory_check.hpp"
#include "pipeline/planning/times.hpp"

namespace imk {
namespace {

constexpr double kHour = 3600;
constexpr double kSpareMemory = 1.25;  // since some buffers grow with the memory that a job has

// The same job on half and on twice the nodes, where it fits.
io::Json other_sizes(const Workload& work, const Workload& measured, const Speeds& speeds) {
  io::Json sizes = io::Json::array();
  for (const double nodes : {std::floor(work.nodes / 2), 2 * work.nodes}) {
    Workload other = work, timed = measured;
    other.nodes = timed.nodes = nodes;
    if (nodes < 1 || !memory_problem(other, choose_plan(other)).empty()) continue;
    const double seconds = total_seconds(stage_seconds(timed, choose_plan(other), speeds));
    sizes.push_back({{"nodes", whole(nodes)}, {"seconds", seconds}, {"core_hours", seconds * other.cores() / kHour}});
  }
  return sizes;
}

std::string forecast_text(const io::Json& facts, const Workload& work, const Plan& plan) {
  const auto counted = [](double count, const char* noun) { return io::counted(whole(count), noun); };
  const auto time_of = [](const io::Json& job) {
    const double hours = job["core_hours"];
    return fmt::format("{}, or {} core-hours", io::duration(job["seconds"]),
                       fmt::format(fmt::runtime(hours < 10 ? "{:.2g}" : "{:.0f}"), hours));
  };
  std::string text =
      fmt::format("{:.0f} images in {:.0f} classes, on {} x {} x {}\n\n", work.images, work.classes,
                  counted(work.nodes, "node"), counted(work.ranks_per_node, "rank"), counted(work.threads, "thread"));
  text += fmt::format("solver   {}\nmemory   {} a node, of {}\n", describe_plan(work, plan),
                      io::byte_size(facts["memory_bytes"]), io::byte_size(work.memory));
  for (const auto& part : facts["memory"].items())
    text += fmt::format("  {:<9}{}\n", io::byte_size(part.value()), part.key());
  text += fmt::format("disk     {} in about {} files\ntime     {}\n", io::byte_size(facts["disk_bytes"]),
                      facts["files"].get<std::size_t>(), time_of(facts));
  for (const auto& stage : facts["stages"].items())
    text += fmt::format("  {:<9}{}\n", stage.key(), io::duration(stage.value()));
  for (const io::Json& other : facts["other_sizes"]) {
    text += fmt::format("On {} it would take {}.\n", counted(other["nodes"], "node"), time_of(other));
  }
  return facts["submit"].is_null() ? text : text + fmt::format("\n{}\n", facts["submit"].get<std::string>());
}

}  // namespace

void forecast(mpi::World& world, const Config& asked, const ForecastRequest& request) {
  Run run(world, {.directory = io::RunDirectory(request.run), .config = asked});
  run.list_corpus();
  run.check_listing();
  const Options& options = run.settings[0];
  const Dataset& dataset = run.corpus.dataset;
  Job& job = run.job;
  const io::Entries sample = images_to_time(job, run.corpus.examples(), dataset);
  if (!world.is_root()) return;
  Workload& work = run.workloads[0];
  if (request.images > 0) work.scale_to(static_cast<double>(request.images));
  work.nodes = static_cast<double>(request.nodes);
  work.ranks_per_node = static_cast<double>(request.ranks_per_node);
  const std::size_t cores = static_cast<std::size_t>(world.cores()) * world.node_size();
  work.threads = static_cast<double>(options.threads > 0 ? options.threads
                                                         : std::max<std::size_t>(1, cores / request.ranks_per_node));
  // More memory than this machine has is another machine's, whose /dev/shm has the usual half of it.
  work.shared_memory = job.memory > io::memory_limit() ? job.memory / 2 : job.shared_memory;
  check_centers(work);
  const Plan plan = choose_plan(work);

  set_thread_count(1);
  const Speeds speeds = measure_speeds(work, run.corpus.describer.value(), sample);
  const Workload measured = work.with_points(speeds.points);
  const std::size_t records = work.fit_trains.size() * (4 + center_set_count(options, dataset.classes.size()));
  constexpr std::size_t kOtherFiles = 30;
  const MemoryNeeds needs(work, plan);
  const bool fits = memory_problem(work, plan).empty();
  const io::Json stages = stage_seconds(measured, plan, speeds);
  const double seconds = total_seconds(stages);
  io::Json facts{{"images", whole(work.images)},
                 {"solver", plan.solver_name},
                 {"exact", plan.summary().exact},
                 {"landmarks", plan.landmarks},
                 {"fits", fits},
                 {"memory_bytes", std::ceil(needs.peak())},
                 {"memory_limit_bytes", whole(work.memory)},
                 {"memory", io::Json::object()},
                 {"disk_bytes", std::ceil(disk_needed(measured, plan) + checkpoint_disk(work, plan))},
                 {"files", whole(work.shards()) + records + kOtherFiles},
                 {"stages", stages},
                 {"seconds", seconds},
                 {"core_hours", seconds * work.cores() / kHour},
                 {"other_sizes", other_sizes(work, measured, speeds)},
                 {"submit", nullptr}};
  for (const auto& [name, bytes] : needs.parts()) facts["memory"][name] = std::round(bytes);
  const double memory = options.memory > 0 ? options.memory : std::min(work.memory, kSpareMemory * needs.peak());
  if (fits) facts["submit"] = submit_line(asked, request.run, work, memory, seconds);
  io::say(stdout, request.json ? facts.dump(2, ' ', false, io::Json::error_handler_t::replace) + "\n"
                               : forecast_text(facts, work, plan));
  check_memory(work, plan);
}

}  // namespace imk
