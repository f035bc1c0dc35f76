#include "pipeline/commands/run.hpp"

#include "io/text/text.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/dataset/positive_classes.hpp"
#include "pipeline/dataset/warnings.hpp"
#include "pipeline/ingest/basis_survey.hpp"
#include "pipeline/ingest/extract.hpp"
#include "pipeline/ingest/gpu_use.hpp"
#include "pipeline/ingest/kind_survey.hpp"
#include "pipeline/ingest/listing.hpp"
#include "pipeline/ingest/range_survey.hpp"
#include "pipeline/options/applied.hpp"
#include "pipeline/options/kept_options.hpp"
#include "pipeline/outputs/image_list.hpp"
#include "pipeline/planning/memory_check.hpp"
#include "pipeline/planning/plan.hpp"
#include "pipeline/planning/times.hpp"
#include "pipeline/runtime/progress.hpp"
#include "pipeline/runtime/stop.hpp"

namespace imk {
namespace {

std::vector<Options> settings_for(const RunRequest& request, const std::optional<EarlierModel>& earlier) {
  const Config& config = request.config;
  std::vector<Options> settings =
      config.sweep ? expand_sweep(config.settings) : std::vector{parse_options(config.settings)};
  for (Options& options : settings) {
    solvers_for(options);  // refuses a solver that cannot serve these options
    for (const auto& [name, value] : config.kept) options.corpus.kept_options.insert("--" + name);
  }
  // An update has a single setting, with the features of all settings of a sweep.
  if (earlier && request.update) {
    settings = {earlier->options_for(with_all_features(settings).settings, request.update->typed)};
  }
  for (Options& options : settings) {
    if (request.wants_model) options.no_model = false;
    if (request.wants_report) options.no_report = false;
  }
  return settings;
}

// A hash of the examples with their labels, groups and folds, and of the options that choose among the examples. An
// archive's unlabelled images change no result, however many are added.
io::Key dataset_key(const Job& job, const io::Entries& examples, const Options& options) {
  std::size_t sum = 0;
  for (const io::Entry& e : examples) {
    if (options.with_unlabelled() && e.label.empty()) continue;
    const std::size_t number = options.with_unlabelled() ? 0 : e.number;
    const io::Key key = io::Key().with(number, e.path, e.label, e.group, e.content, e.fold, e.split);
    sum += (e.stratum.empty() ? key : key.with(e.stratum)).value();
  }
  io::Key key = io::Key().with(job.world.allreduce_sum(sum));
  if (options.several_labels()) key = key.with("several labels");
  return key.with(options.key(Stage::kDataset));
}

}  // namespace

Run::Run(mpi::World& world, RunRequest request)
    : earlier(request.update ? std::make_optional<EarlierModel>(request.update->model) : std::nullopt),
      settings(settings_for(request, earlier)),
      job(world, settings[0]),
      request_(std::move(request)) {
  if (!config().kept.empty()) job.note("the run folder keeps " + as_flags(config().kept));
  if (!config().dropped.empty()) job.warn("the run folder no longer has " + as_flags(config().dropped));
  call_between_libsvm_iterations(stop_if_asked);
}

void Run::list_corpus() { open(list_index(job, config().corpus, settings[0])); }

void Run::reopen_corpus() {
  if (job.world.is_root()) {
    lock_ = directory().claim();
    facts_.earlier = io::read_json_if_sound(directory().timings());
  }
  open(reopen_index(job, directory(), config().corpus, settings[0]));
  claim_folder();
  if (corpus.index.listed) check_listing();
}

void Run::open(Index index) {
  const std::size_t stored_bands = job.world.is_root() ? stored_band_count(directory()) : 0;
  const auto options_of = [&](const Config& /*the request's*/) {
    settings = settings_for(request_, earlier);
    return with_all_features(settings);
  };
  corpus = open_corpus(job, std::move(index), request_.config, options_of, stored_bands);
}

void Run::claim_folder() {
  job.warn_of_idle_cores();
  io::guard_outputs(job.world, directory().root(), directory().managed_files(), files_read());
  const auto timer = job.time("index");
  if (job.world.is_root()) {
    if (!lock_) lock_ = directory().claim();
    rollback_.emplace(directory().settings_files());
    facts_.resumed =
        !io::stored_files(directory().features(), "").empty() || !io::stored_files(directory().fits(), "").empty();
  }
  job.world.barrier();
  is_claimed_ = true;
}

io::CommandInputs Run::files_read() const {
  io::CommandInputs read{.named = io::expanded(config().corpus), .entries = corpus.inputs()};
  read.named.insert(read.named.end(), corpus.index.table.sheets.begin(), corpus.index.table.sheets.end());
  const io::Path network_file = settings[0].network_file;
  read.named.push_back(network_file);
  for (std::size_t weights = 1; weights < corpus.network.names.size(); ++weights) {
    read.named.push_back(network_file.parent_path() / corpus.network.names[weights]);
  }
  return read;
}

void Run::check_listing() {
  const auto timer = job.time("index");
  if (const std::string excess = too_many_skipped(job, corpus.examples(), settings[0]); !excess.empty()) {
    if (!is_claimed_) throw io::InputError("{}", excess);
    write_image_list(job, directory().images(), corpus.examples(), /*dataset=*/nullptr, {});
    refuse_skipped(excess);
  }
  for (const auto& warning : label_warnings(job, corpus.examples(), settings[0])) job.warn(warning);
  make_dataset_if_possible();
  require_classes();
  measure_work();
  if (!is_claimed_) return;
  for (const Workload& work : workloads) check_centers(work);
  for (const Workload& work : workloads) check_disk(work, plan, directory());
}

void Run::make_dataset_if_possible() try {
  corpus.dataset = make_dataset(job, corpus.examples(), settings[0]);
} catch (const io::InputError&) {
  if (request_.needs_classes || !settings[0].with_unlabelled()) throw;
  corpus.dataset = dataset_without_images(job, corpus.examples(), settings[0]);
}

void Run::refuse_skipped(const std::string& excess) const {
  job.world.barrier();  // until images.csv is written
  throw io::InputError("{}; {} lists them all", excess, directory().images().string());
}

// Requires the classes that an updated model knows, and the classes that --positive names.
void Run::require_classes() const {
  if (corpus.dataset.size() == 0) return;
  if (earlier && request_.update && !request_.update->may_drop_classes) earlier->require_all_classes(corpus.dataset);
  find_positive_classes(settings[0], corpus.dataset);
}

void Run::measure_work() {
  workloads.clear();
  for (const Options& options : settings) {
    Workload work(job, options, corpus.describer.value(), corpus.examples(), corpus.dataset);
    work.sweep = sweeps();
    if (job.world.is_root()) workloads.push_back(std::move(work));
  }
  // The Matching kernel comes first, since the plan must be one that it allows.
  const auto size = [](const Workload& work) { return std::pair(work.options.kernel.kind, work.encoding_bytes()); };
  std::ranges::stable_sort(workloads, std::greater(), size);
  plan = job.world.broadcast_result([&] { return choose_plan(workloads[0]); });
}

// The range of deep images and the choice of --solver auto are not known yet, so their options are assumed to apply.
void Run::check_options() const {
  const bool has_images = corpus.describer.value().imported_dimension() == 0;
  const RunTraits traits{.has_images = has_images,
                         .draws_folds = corpus.dataset.protocol < Protocol::kGivenFolds,
                         .has_landmarks = settings[0].solver.empty() || !solvers_for(settings[0])[0]->traits.exact,
                         .has_deep_images = has_images};
  const Settings idle = ineffective_options(config(), settings, traits);
  if (!idle.empty()) job.warn("these options do not apply to this corpus and method: " + as_flags(idle));
  if (settings[0].network.on_gpu && !with_all_features(settings).uses_network()) job.warn(kGpuWithoutNetwork);
}

void Run::require_memory() const {
  for (const Workload& work : workloads) check_memory(work, plan);
}

void Run::save_options() {
  has_saved_options_ = true;
  if (!job.world.is_root()) return;
  if (directory().is_from_earlier_release()) {
    job.note("an earlier release made this folder, so its fits are tuned again from its shards, and may change");
  }
  io::write_text(directory().config(), to_toml(config()));
  job.progress_file = directory().progress();
  write_progress(job, "starting", 0);
}

void Run::estimate_remaining_steps(bool model_follows, bool extracts) {
  if (!job.world.is_root() || (extracts && sweeps())) return;
  const Workload& work = workloads[0];
  std::vector<double> steps = fit_seconds(work, plan, likely_speeds(work));
  if (!model_follows && work.fit_tests.back() == 0) steps.pop_back();
  if (extracts) steps.insert(steps.begin(), 0);
  job.outlook = Outlook(std::move(steps));
}

// Hashes the corpus, and gives the describer its range and its bases. Returns the shards that the survey has made.
std::vector<io::Shard> Run::settle_describer() {
  for (const Workload& work : workloads) check_extraction_memory(work);
  Describer& describer = corpus.describer.value();
  if (!job.world.allreduce_or(facts_.resumed)) {
    const GpuUse tried(job, describer);  // since hashing a new archive can take hours
  }
  hash_corpus(job, directory(), settings[0], corpus);
  if (earlier && job.world.is_root()) earlier->require_same_features(settings[0], describer, corpus.network);
  job.world.barrier();  // until the root has accepted an earlier model
  const bool inherits = earlier && request_.update && request_.update->brings_bases;
  const Bases* inherited = inherits ? &earlier->model().shape.bases : nullptr;
  std::vector<io::Shard> surveyed = survey_bases(job, directory(), corpus.inputs(), inherited, describer);
  if (earlier) earlier->require_same_bases(describer);
  if (!settings[0].corpus.columns.bag.empty()) surveyed.clear();  // shards hold whole bags
  method_ = describer.with_findings(Options{config().settings}.method_key());
  return surveyed;
}

ShardInventory Run::extract_shards(std::vector<io::Shard> surveyed, const ShardInventory::KeepsInput& keeps) {
  ShardInventory shards(job, directory().features(), corpus.describer.value().with_signatures(), request_.check, keeps);
  job.outlook.begin_step(job.timers.elapsed());
  const Indices wanted = entries_where(
      corpus.examples(), [&](const io::Entry& example) { return is_stored(example, corpus.dataset, settings[0]); });
  extract_missing(job, directory(), corpus, wanted, std::move(surveyed), shards);
  return shards;
}

ShardInventory Run::fill_shards(const ShardInventory::KeepsInput& keeps) {
  corpus.dataset = dataset_without_images(job, corpus.examples(), settings[0]);
  measure_work();
  ShardInventory shards = extract_shards(settle_describer(), keeps);
  skip_undecodable(job, shards, settings[0], corpus);
  return shards;
}

void Run::extract() {
  std::vector<io::Shard> surveyed = settle_describer();
  const auto timer = job.time("index");
  make_dataset_if_possible();
  check_options();
  const Dataset& dataset = corpus.dataset;
  const std::string images = dataset.size() == 0 ? fmt::format("{} images, without classes so far", dataset.inputs)
                                                 : fmt::format("{} images in {} classes, {}", dataset.size(),
                                                               dataset.classes.size(), protocol_name(dataset));
  job.note(
      fmt::format("{}; {} x {}", images, io::counted(job.world.size(), "rank"), io::counted(thread_count(), "thread")));
  ShardInventory shards = extract_shards(std::move(surveyed), labelled_inputs(job, corpus));
  review_extraction(shards);
  extract_views(job, directory(), corpus, shards);

  Contents contents;
  for (const std::size_t number : job.world.block(dataset.views * dataset.size()))
    contents.push_back(dataset.content_of(number));
  const FeatureStore store(job, shards, contents);
  for (const Options& options : settings) {
    if (workspaces.contains(types_key(options))) continue;
    workspaces.emplace(types_key(options),
                       Workspace{job, directory(), corpus.examples(), store.for_setting(options), dataset});
  }
}

// Finalizes the dataset now that every image has been decoded, and records each image's status in images.csv.
void Run::review_extraction(const ShardInventory& shards) {
  const Options& options = settings[0];
  const io::Entries& examples = corpus.examples();
  Dataset& dataset = corpus.dataset;
  const bool skipped_more = skip_undecodable(job, shards, settings[0], corpus);
  // If too many are skipped, making the dataset could fail with a less helpful message.
  const std::string excess = too_many_skipped(job, examples, options);
  if (skipped_more && excess.empty()) make_dataset_if_possible();
  require_classes();
  if (excess.empty() && dataset.size() > 0) group_copies(job, directory(), shards, options, corpus);

  facts_.images = dataset.size();
  facts_.dataset = dataset_key(job, examples, options).hex();
  if (job.world.is_root() && has_saved_options_) {
    directory().begin_outputs(method_.with(facts_.dataset, config().sweep).hex());
  }
  const auto facts = shards.find(io::contents_of(examples));
  if (has_saved_options_) write_image_list(job, directory().images(), examples, &dataset, facts);
  if (!excess.empty()) refuse_skipped(excess);

  std::size_t without_points = 0;
  for (std::size_t i = 0; i < facts.size(); ++i) {
    without_points += dataset.takes(examples[i]) && facts[i]->status == io::ImageStatus::kNoPoints ? 1 : 0;
  }
  warnings = label_warnings(job, examples, options);
  for (const auto& warning :
       dataset_warnings(job, examples, dataset, job.world.allreduce_sum(without_points), options)) {
    job.warn(warnings.emplace_back(warning));
  }
  if (dataset.size() == 0) return;
  const KindSurvey kinds = survey_kinds(job, examples, dataset, shards);
  dataset.training_kinds = kinds.of_training_inputs;
  for (const std::string& warning : kinds.warnings) job.warn(warnings.emplace_back(warning));
  measure_work();
  for (const Workload& work : workloads) check_centers(work);
}

void Run::record_plan() {
  if (job.world.is_root()) {
    const io::Key key = method_.with(std::span<const std::uint64_t>(corpus.dataset.contents));
    if (!earlier) plan = recorded_plan(job, directory(), workloads[0], key);
    job.note(fmt::format("solver: {}", describe_plan(workloads[0], plan)));
    facts_.work =
        method_.with(plan.solver().traits.number, plan.landmarks, settings[0].no_model, settings[0].no_report).hex();
  }
  job.world.broadcast(plan);
}

void Run::note_written(const std::vector<io::Path>& outputs, const char* name) {
  if (rollback_) rollback_->commit();
  directory().note_written(outputs);
  job.hooks.task_done("output", name);
}

void Run::write_timings() { imk::write_timings(job, directory().timings(), facts_); }

void Run::finish(const std::function<std::string(const io::RunDirectory&)>& summary_of) {
  write_timings();
  if (!job.world.is_root()) return;
  write_progress(job, "finished", 1);
  io::say(stdout, summary_of(directory()));
}

}  // namespace imk
