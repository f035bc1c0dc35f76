#include "pipeline/commands/forecast.hpp"

#include "io/error.hpp"
#include "io/json.hpp"
#include "io/machine.hpp"
#include "io/text.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/planning/memory.hpp"
#include "pipeline/planning/memory_check.hpp"
#include "pipeline/planning/speeds.hpp"
#include "pipeline/rows/describing.hpp"
#include "pipeline/rows/image_size.hpp"
#include "pipeline/rows/listing.hpp"
#include "pipeline/rows/warnings.hpp"
#include "pipeline/training/center_search.hpp"
#include "pipeline/training/confidence.hpp"
#include "pipeline/training/tuning_costs.hpp"

namespace imk {
namespace {

// What a short calibration cannot measure, in seconds of one core, from runs on real corpora.
constexpr double kIndexPerImage = 12e-6, kShardFile = 3e-3;
constexpr double kProblemsPerClass = 3;  // that can be solved at once: one for each inner fold

void add_fit(const Workload& work, const Plan& plan, const Speeds& speeds, std::size_t fit, Effort& effort) {
  const Options& options = work.options;
  effort.cluster += work.center_sets() * work.images * kShardByteSeconds * work.shard_bytes_per_image();
  if (searches_centers(options)) {
    effort.cluster += search_seconds(work, work.fit_trains[fit], speeds);
    effort.select += speeds.select * std::min(work.fit_trains[fit], static_cast<double>(plan.tune_sample));
  }
  if (options.kernel.kind == KernelKind::kIntermediate && options.centers_from != CentersFrom::kUniform) {
    const double samples = std::max(1.0, work.center_sets() / 2);
    effort.cluster += speeds.cluster * samples * static_cast<double>(options.cluster_iterations);
  }
  const double train = work.fit_trains[fit], sample = std::min(train, static_cast<double>(plan.tune_sample));
  add_tuning_effort(work, plan, sample, speeds, effort);
  if (sample < train) effort.select += speeds.select * train;
  plan.solver().add_effort(work, plan, train, speeds, effort);
  const double support = plan.solver().likely_support(work, plan, train);
  double tests = work.fit_tests[fit];
  const bool calibrates = train == work.model_train && !(options.no_model && options.no_report);
  if (calibrates && plan.is_exact() && outgrows_calibration(train, sample)) {
    effort.select += speeds.select * support;
    plan.solver().add_effort(work, plan, support, speeds, effort);
    tests += calibration_images(train, work.classes);
  }
  effort.select += speeds.select * tests;
  effort.gram += speeds.gram * tests * support;
}

io::Json stage_seconds(const Workload& work, const Plan& plan, const Speeds& speeds, double shards) {
  const double storing = 2 * kShardByteSeconds * work.shard_bytes_per_image();  // to pack, and to write
  Effort effort{.extract = work.images * (speeds.read + speeds.extract + storing) + shards * kShardFile};
  for (std::size_t fit = 0; fit < work.fit_trains.size(); ++fit) add_fit(work, plan, speeds, fit, effort);
  const double cores = work.cores(), class_cores = std::min(cores, kProblemsPerClass * work.classes);
  return {{"index", work.images * (kIndexPerImage / (work.nodes * work.ranks_per_node) + speeds.read / cores)},
          {"extract", effort.extract / std::min(cores, shards * work.threads)},
          {"cluster", effort.cluster / cores},
          {"select", effort.select / cores},
          {"gram", effort.gram / cores},
          {"svm", effort.class_svm / class_cores + effort.spread_svm / cores + effort.serial_svm}};
}

void print_forecast(const io::Json& facts, const Workload& work, const Plan& plan) {
  const auto counted = [](double count, const char* noun) {
    return io::counted(static_cast<std::size_t>(count), noun);
  };
  fmt::print("{:.0f} images in {:.0f} classes, on {} x {} x {}\n\n", work.images, work.classes,
             counted(work.nodes, "node"), counted(work.ranks_per_node, "rank"), counted(work.threads, "thread"));
  fmt::print("solver   {}\nmemory   {} a node, of {}\ndisk     {} in about {} files\ntime     {}\n",
             describe_plan(work, plan), io::byte_size(facts["memory_bytes"]), io::byte_size(work.memory),
             io::byte_size(facts["disk_bytes"]), facts["files"].get<std::size_t>(), io::duration(facts["seconds"]));
  for (const auto& stage : facts["stages"].items()) fmt::print("  {:<9}{}\n", stage.key(), io::duration(stage.value()));
}

}  // namespace

void forecast(mpi::World& world, Config config, const ForecastRequest& request) {
  Options options = parse_options(config.settings);
  Job job(world, options);
  const io::Entries entries = list_inputs(job, request.corpus, options, /*needs_labels=*/true).entries;
  fit_preset_to_images(job, entries, options.reading, config);
  options = parse_options(config.settings);
  NetworkFiles network;
  const Describer describer = make_describer(job, options, entries, /*stored_bands=*/0, network);
  if (const std::string excess = too_many_skipped(job, entries, options); !excess.empty()) {
    throw io::InputError("{}", excess);
  }
  for (const auto& warning : label_warnings(job, entries, options)) job.warn(warning);

  const Dataset dataset = make_dataset(job, entries, options);
  Workload work(job, options, describer, entries, dataset);
  const io::Entries sample = images_to_time(job, entries, dataset);
  if (!world.is_root()) return;
  if (request.images > 0) work.scale_to(static_cast<double>(request.images));
  work.nodes = static_cast<double>(request.nodes);
  work.ranks_per_node = static_cast<double>(request.ranks_per_node);
  const std::size_t cores = static_cast<std::size_t>(world.cores()) * world.node_size();
  work.threads = static_cast<double>(options.threads > 0 ? options.threads
                                                         : std::max<std::size_t>(1, cores / request.ranks_per_node));
  work.memory = job.memory;
  // More memory than this machine has is another machine's, whose /dev/shm has the usual half of it.
  work.shared_memory = job.memory > io::memory_limit() ? job.memory / 2 : job.shared_memory;
  check_centers(work);
  const Plan plan = choose_plan(work);

  set_thread_count(1);
  const Speeds speeds = measure_speeds(work, describer, sample);
  const Workload measured = work.with_points(speeds.points);
  const double shards = work.shards();
  const std::size_t records = work.fit_trains.size() * (3 + center_set_count(options, dataset.classes.size()));
  constexpr std::size_t kOtherFiles = 30;
  io::Json facts{{"images", static_cast<std::size_t>(work.images)},
                 {"solver", plan.solver_name},
                 {"exact", plan.is_exact()},
                 {"landmarks", plan.landmarks},
                 {"fits", memory_problem(work, plan).empty()},
                 {"memory_bytes", std::ceil(MemoryNeeds(work, plan).peak())},
                 {"disk_bytes", std::ceil(disk_needed(measured, plan) + checkpoint_disk(work, plan))},
                 {"files", static_cast<std::size_t>(shards) + records + kOtherFiles},
                 {"stages", stage_seconds(measured, plan, speeds, shards)}};
  double seconds = 0;
  for (const double stage : facts["stages"]) seconds += stage;
  facts["seconds"] = seconds;
  if (request.json) {
    fmt::print("{}\n", facts.dump(2));
  } else {
    print_forecast(facts, work, plan);
  }
  check_memory(work, plan);
}

}  // namespace imk
