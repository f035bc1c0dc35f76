#include "pipeline/commands/forecast.hpp"

#include "io/system/machine.hpp"
#include "io/text/json.hpp"
#include "io/text/text.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/commands/run.hpp"
#include "pipeline/options/kept_options.hpp"
#include "pipeline/planning/memory.hpp"
#include "pipeline/planning/memory_check.hpp"
#include "pipeline/planning/times.hpp"

namespace imk {
namespace {

constexpr double kHour = 3600;
constexpr double kSpareMemory = 1.25;  // since some buffers grow with the memory that a job has

// The time of the same job on half and on twice as many nodes, if it fits in their memory.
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

// The path of submit.sh, relative to this program in an installation or in a checkout.
std::string submit_script() {
  std::error_code unknown;
  const io::Path prefix = std::filesystem::read_symlink("/proc/self/exe", unknown).parent_path().parent_path();
  for (const char* place : {"share/imk/jobs/submit.sh", "jobs/submit.sh"}) {
    if (std::filesystem::exists(prefix / place, unknown)) return prefix / place;
  }
  return "submit.sh";
}

// The job's time limit, with room for a poor estimate. Few queues allow more than a day, so a longer run is requeued.
std::string time_limit(double seconds) {
  constexpr double kSafety = 2, kStartAndWarning = 600;
  constexpr std::size_t kStepMinutes = 15, kMinutesOfHour = 60, kMostMinutes = 24 * kMinutesOfHour;
  const std::size_t minutes =
      std::min(kMostMinutes, round_up(whole(std::ceil((kSafety * seconds + kStartAndWarning) / 60)), kStepMinutes));
  return fmt::format("{:02}:{:02}:00", minutes / kMinutesOfHour, minutes % kMinutesOfHour);
}

// The submit.sh command for a run that needs about `bytes` on each node, and `seconds`.
std::string submit_line(const Config& config, const std::string& run, const Workload& work, double bytes,
                        double seconds) {
  std::vector<std::string> words{submit_script()};
  words.insert(words.end(), config.corpus.begin(), config.corpus.end());
  const auto count = [](double number) { return std::to_string(whole(number)); };
  words.insert(words.end(),
               {run, "--nodes", count(work.nodes), "--ranks-per-node", count(work.ranks_per_node), "--threads",
                count(work.threads), "--mem", io::memory_option(bytes), "--time", time_limit(seconds)});
  if (work.assumes_labels) words.emplace_back("--extract");
  if (work.options.network.on_gpu) words.insert(words.end(), {"--gpus-per-node", count(work.ranks_per_node)});
  Settings options = config.given;
  options.erase("threads");
  if (!options.empty()) words.emplace_back("--");
  for (std::string& word : as_words(options)) words.push_back(std::move(word));
  return io::shell_command(words);
}

std::string forecast_text(const io::Json& facts, const Workload& work, const Plan& plan) {
  const auto counted = [](double count, const char* noun) { return io::counted(whole(count), noun); };
  const auto time_of = [](const io::Json& job) {
    const double hours = job["core_hours"];
    return fmt::format("{}, or {} core-hours", io::duration(job["seconds"]),
                       fmt::format(fmt::runtime(hours < 10 ? "{:.2g}" : "{:.0f}"), hours));
  };
  std::string images = fmt::format("{:.0f} images in {:.0f} classes", work.images, work.classes);
  if (work.options.with_unlabelled()) {
    images = fmt::format("{:.0f} images to extract, and {}{} to train on", work.stored,
                         work.assumes_labels ? "later perhaps " : "", images);
  }
  std::string text = fmt::format("{}, on {} x {} x {}\n\n", images, counted(work.nodes, "node"),
                                 counted(work.ranks_per_node, "rank"), counted(work.threads, "thread"));
  text += fmt::format("solver   {}\nmemory   {} a node, of {}\n", describe_plan(work, plan),
                      io::byte_size(facts["memory_bytes"]), io::byte_size(work.memory));
  for (const auto& part : facts["memory"].items())
    text += fmt::format("  {:<9}{}\n", io::byte_size(part.value()), part.key());
  text += fmt::format("disk     {} in about {} files\ntime     {}\n", io::byte_size(facts["disk_bytes"]),
                      facts["files"].get<std::size_t>(), time_of(facts));
  for (const auto& stage : facts["stages"].items())
    text += fmt::format("  {:<9}{}\n", stage.key(), io::duration(stage.value()));
  if (facts.contains("gpu")) {
    text +=
        fmt::format("Each rank has a GPU that takes {:.0f} images a second, and needs {:.1f} cores to keep it busy.\n",
                    facts["gpu"]["images_per_second"].get<double>(), facts["gpu"]["feeding_cores"].get<double>());
  }
  if (facts.contains("labelling_seconds")) {
    text += fmt::format("Each model then labels all images in {}.\n", io::duration(facts["labelling_seconds"]));
  }
  for (const io::Json& other : facts["other_sizes"]) {
    text += fmt::format("On {} it would take {}.\n", counted(other["nodes"], "node"), time_of(other));
  }
  return facts["submit"].is_null() ? text : text + fmt::format("\n{}\n", facts["submit"].get<std::string>());
}

}  // namespace

void forecast(mpi::World& world, const Config& asked, const ForecastRequest& request) {
  Run run(world, {.directory = io::RunDirectory(request.run), .config = asked, .needs_classes = false});
  run.list_corpus();
  run.check_listing();
  warn_of_squeezing(run.job, run.corpus);
  const Options& options = run.settings[0];
  Job& job = run.job;
  const io::Entries sample = images_to_time(job, run.corpus.examples(), options);
  if (!world.is_root()) return;
  Workload& work = run.workloads[0];
  if (const auto images = static_cast<double>(request.images); images > 0) {
    options.with_unlabelled() ? work.scale_archive_to(images) : work.scale_to(images);
  }
  work.nodes = static_cast<double>(request.nodes);
  work.ranks_per_node = static_cast<double>(request.ranks_per_node);
  const std::size_t cores = static_cast<std::size_t>(world.cores()) * world.node_size();
  work.threads = static_cast<double>(options.threads > 0 ? options.threads
                                                         : std::max<std::size_t>(1, cores / request.ranks_per_node));
  // If --memory exceeds this machine's memory, the plan is for another machine, whose /dev/shm is taken to have the
  // usual half of the memory.
  work.shared_memory = job.memory > io::memory_limit() ? job.memory / 2 : job.shared_memory;
  check_centers(work);
  const Plan plan = choose_plan(work);

  set_thread_count(1);
  const Speeds speeds = measure_speeds(work, run.corpus.describer.value(), sample);
  const Workload measured = work.with_points(speeds.points);
  const std::size_t records = work.fit_trains.size() * (4 + center_set_count(options, whole(work.classes)));
  constexpr std::size_t kOtherFiles = 30;
  const MemoryNeeds needs(work, plan);
  const bool fits = memory_problem(work, plan).empty();
  const io::Json stages = stage_seconds(measured, plan, speeds);
  const double seconds = total_seconds(stages);
  io::Json facts{{"images", whole(work.stored)},
                 {"labelled", work.assumes_labels ? 0 : whole(work.images)},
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
  if (speeds.gpu > 0)
    facts["gpu"] = {{"images_per_second", 1 / speeds.gpu},
                    {"feeding_cores", (speeds.read + speeds.extract) / speeds.gpu}};
  if (options.with_unlabelled()) facts["labelling_seconds"] = labelling_seconds(measured, plan, speeds);
  for (const auto& [name, bytes] : needs.parts()) facts["memory"][name] = std::round(bytes);
  const double memory = options.memory > 0 ? options.memory : std::min(work.memory, kSpareMemory * needs.peak());
  if (fits) facts["submit"] = submit_line(asked, request.run, work, memory, seconds);
  io::say(stdout, request.json ? facts.dump(2, ' ', false, io::Json::error_handler_t::replace) + "\n"
                               : forecast_text(facts, work, plan));
  check_memory(work, plan);
}

}  // namespace imk
