#include "pipeline/stages/planning/forecast.hpp"

#include "io/json.hpp"
#include "io/text.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/stages/data/extract.hpp"
#include "pipeline/stages/data/listing.hpp"
#include "pipeline/stages/fitting/clustering.hpp"
#include "pipeline/stages/fitting/grid.hpp"
#include "pipeline/stages/planning/memory.hpp"
#include "pipeline/stages/planning/speeds.hpp"

namespace imk {
namespace {

// Pages of shared libraries, which count in each rank's resident size.
constexpr double kLibraryBytes = 90 << 20;
// For what the allocator keeps, and for shared memory that monitors count in each rank.
constexpr double kMemoryMargin = 1.15;
// What a short calibration cannot measure, in seconds of one core, from runs on real corpora.
constexpr double kIndexPerImage = 12e-6, kShardFile = 3e-3, kShardByte = 0.4e-9, kSvmPerEntry = 4e-9;
constexpr double kFactoringFlop = 0.12e-9, kStreamedFloat = 0.45e-9, kRoutedFloat = 40e-9;
constexpr double kWorkingSetPasses = 2.5, kWorkingSetRounds = 8, kLikelyNystromSteps = 120;

// Seconds of one core, except that `serial_svm` holds those that every rank spends.
struct Effort {
  double extract = 0, cluster = 0, select = 0, gram = 0, svm = 0;
  double serial_svm = 0;
};

void add_solver(const Workload& work, const Plan& plan, const Speeds& speeds, double train, double test,
                Effort& effort) {
  const auto sets = static_cast<double>(center_set_count(work.options, static_cast<std::size_t>(work.classes)));
  const double encode = sets * (speeds.select + kShardByte * work.shard_bytes_per_image()), entry = sets * speeds.gram;
  const double m = std::min(train, static_cast<double>(plan.landmarks)),
               support = plan.exact() ? likely_support(train) : m;
  const double sample = std::min(train, static_cast<double>(plan.tune_sample));
  effort.select += encode * (sample + test + (sample < train ? train : 0));
  effort.gram += entry * test * support;
  const bool tuned = needs_inner_folds(work.options, work.features.size());
  if (tuned) {
    const Grid grid(work.options, work.features.size());
    effort.gram += entry * sample * sample / 2 * (0.85 + 0.15 * static_cast<double>(grid.sigmas.size()));
    effort.svm +=
        static_cast<double>(grid.size()) * 3 * std::sqrt(work.classes) * kSvmPerEntry * std::pow(sample * 2 / 3, 2);
  }
  if (plan.solver == SolverKind::kGathered) {
    if (sample < train || sets > 1 || !tuned) effort.gram += entry * train * train / 2;  // else tuning's matrix serves
    effort.svm += (2 + std::sqrt(work.classes)) * kSvmPerEntry * train * train;
  } else if (plan.solver == SolverKind::kWorkingSet) {
    effort.select += encode * kWorkingSetRounds * train;
    effort.gram += entry * kWorkingSetPasses * train * support;
    effort.svm += kWorkingSetRounds * work.classes * kSvmPerEntry * std::pow(likely_active_set(train), 2);
  } else {
    effort.gram += (entry + sets * kRoutedFloat) * (train + m / 2) * m;
    effort.svm += kLikelyNystromSteps * sets * train * m * (kStreamedFloat + 2 * work.classes / sets * speeds.multiply);
    effort.serial_svm += kFactoringFlop * m * m * (sets * m + 4 * kLikelyNystromSteps * work.classes);
  }
}

io::Json stage_seconds(const Workload& work, const Plan& plan, const Speeds& speeds, double shards) {
  Effort effort{work.images * (speeds.read + speeds.extract + 2 * kShardByte * work.shard_bytes_per_image()) +
                shards * kShardFile};
  const auto sets = static_cast<double>(center_set_count(work.options, static_cast<std::size_t>(work.classes)));
  const bool clustered =
      work.options.kernel.kind == KernelKind::kIntermediate && work.options.centers_from != CentersFrom::kUniform;
  for (std::size_t fit = 0; fit < work.fit_trains.size(); ++fit) {
    effort.cluster += sets * work.images * kShardByte * work.shard_bytes_per_image();
    if (clustered) {
      effort.cluster += speeds.cluster * std::max(1.0, sets / 2) * static_cast<double>(work.options.cluster_iterations);
    }
    add_solver(work, plan, speeds, work.fit_trains[fit], work.fit_tests[fit], effort);
  }
  const double cores = work.nodes * work.workers_per_node();
  const double svm_cores = plan.exact() ? std::min(cores, 3 * work.classes) : cores;
  return {{"index", work.images * (kIndexPerImage + speeds.read / cores)},
          {"extract", effort.extract / std::min(cores, shards * work.threads)},
          {"cluster", effort.cluster / cores},
          {"select", effort.select / cores},
          {"gram", effort.gram / cores},
          {"svm", effort.svm / svm_cores + effort.serial_svm}};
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

void forecast(mpi::World& world, const Options& options, const ForecastRequest& request) {
  Job job(world, options);
  const io::Entries entries = list_inputs(job, request.corpus, options, true);
  if (!world.is_root()) return;
  if (const std::string excess = too_many_skipped(entries, options); !excess.empty()) {
    throw io::InputError("{}", excess);
  }
  const Dataset dataset = make_dataset(entries, options);
  const Describer describer(options, imported_dimension_of(entries));
  Workload work(options, describer, entries, dataset);
  if (request.images > 0) work.scale_to(static_cast<double>(request.images));
  work.nodes = static_cast<double>(request.nodes);
  work.ranks_per_node = static_cast<double>(request.ranks_per_node);
  const std::size_t cores = static_cast<std::size_t>(world.cores()) * world.node_size();
  work.threads = static_cast<double>(options.threads > 0 ? options.threads
                                                         : std::max<std::size_t>(1, cores / request.ranks_per_node));
  work.memory = job.memory;
  const Plan plan = choose_plan(work);

  set_thread_count(1);
  const Speeds speeds = measure_speeds(work, describer, entries, dataset);
  Workload measured = work;  // with the points that images really have, rather than --max-points
  for (std::size_t f = 0; f < work.features.size(); ++f) measured.features[f].points = speeds.points[f];
  const auto shards = static_cast<double>(shard_count(static_cast<std::size_t>(work.images)));
  const std::size_t records = work.fit_trains.size() * (3 + center_set_count(options, dataset.classes.size()));
  constexpr std::size_t kOtherFiles = 30;
  io::Json facts{
      {"images", static_cast<std::size_t>(work.images)},
      {"solver", solver_name(plan.solver)},
      {"exact", plan.exact()},
      {"landmarks", plan.landmarks},
      {"fits", memory_needed(work, plan) <= work.memory},
      {"memory_bytes", std::ceil(kMemoryMargin * peak_memory(work, plan) + work.ranks_per_node * kLibraryBytes)},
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
