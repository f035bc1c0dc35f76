#include "pipeline/commands/run.hpp"

#include "io/error.hpp"
#include "io/text.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/options/applied.hpp"
#include "pipeline/options/kept_options.hpp"
#include "pipeline/options/table.hpp"
#include "pipeline/outputs/image_list.hpp"
#include "pipeline/planning/memory_check.hpp"
#include "pipeline/planning/times.hpp"
#include "pipeline/rows/describing.hpp"
#include "pipeline/rows/extract.hpp"
#include "pipeline/rows/image_size.hpp"
#include "pipeline/rows/kind_survey.hpp"
#include "pipeline/rows/listing.hpp"
#include "pipeline/rows/near_copies.hpp"
#include "pipeline/rows/positive_classes.hpp"
#include "pipeline/rows/set_survey.hpp"
#include "pipeline/rows/survey.hpp"
#include "pipeline/rows/warnings.hpp"
#include "pipeline/runtime/progress.hpp"

namespace imk {
namespace {

std::vector<Options> settings_in(const Config& config) {
  std::vector<Options> settings =
      config.sweep ? expand_sweep(config.settings) : std::vector{parse_options(config.settings)};
  for (Options& options : settings) {
    solvers_for(options);  // refuses a solver that cannot serve them
    for (const auto& [name, value] : config.kept) options.corpus.kept_options.insert("--" + name);
  }
  return settings;
}

std::vector<Options> settings_for(const RunRequest& request, const std::optional<Inheritance>& earlier) {
  std::vector<Options> settings = settings_in(request.config);
  // An update works from all that a sweep has extracted.
  if (earlier && request.update)
    settings = {earlier->options_for(with_all_features(settings).settings, request.update->typed)};
  for (Options& options : settings) {
    if (request.wants_model) options.no_model = false;
    if (request.wants_report) options.no_report = false;
  }
  return settings;
}

// The outputs of a folder from before format 4 know their images by one chain of hashes, which the ranks hand on.
io::Key dataset_key(const Job& job, const io::Entries& entries, const Options& options, int format) {
  const auto with = [](io::Key key, const io::Entry& e) {
    key = key.with(e.path, e.label, e.group, e.content, e.fold, e.split);
    return e.stratum.empty() ? key : key.with(e.stratum);
  };
  std::size_t sum = 0;
  for (const io::Entry& entry : entries) sum += with(io::Key().with(entry.number), entry).value();
  io::Key key = format < 4 ? io::Key() : io::Key().with(job.sum(sum));
  for (std::size_t rank = 0; format < 4 && rank < job.size(); ++rank) {
    if (rank == job.rank()) key = std::accumulate(entries.begin(), entries.end(), key, with);
    key = job.pool(std::vector{key})[rank];
  }
  if (options.several_labels()) key = key.with("several labels");
  return key.with(options.key(Stage::kDataset));
}

void note_kept_options(const Job& job, const Config& config) {
  if (!config.kept.empty()) job.note("the run folder keeps " + as_flags(config.kept));
  if (!config.dropped.empty()) job.warn("the run folder no longer has " + as_flags(config.dropped));
}

// The range and the solver of --solver auto are not known yet, so their options are taken to apply.
void check_options_apply(const Job& job, const Config& config, const std::vector<Options>& settings,
                         const Describer& describer, const Dataset& dataset) {
  const bool has_images = describer.imported_dimension() == 0;
  const RunTraits run{.has_images = has_images,
                      .draws_folds = dataset.protocol < Protocol::kGivenFolds,
                      .has_landmarks = settings[0].solver.empty() || !solvers_for(settings[0])[0]->traits.exact,
                      .has_deep_images = has_images};
  const Settings idle = idle_options(config, settings, run);
  if (!idle.empty()) job.warn("these options do not apply to this corpus and method: " + as_flags(idle));
}

}  // namespace

void check_command(mpi::World& world, Config config) {
  std::vector<Options> settings = settings_in(config);
  Job job(world, settings[0]);
  note_kept_options(job, config);
  io::Entries entries = list_inputs(job, config.corpus, settings[0], /*needs_labels=*/true).entries;
  fit_preset_to_images(job, entries, settings[0].reading, config);
  settings = settings_in(config);
  NetworkFiles network;
  const Describer describer =
      make_describer(job, with_all_features(settings), entries, stored_features(config), network);
  entries = examples_of(job, std::move(entries), settings[0]);
  if (const std::string excess = too_many_skipped(job, entries, settings[0]); !excess.empty()) {
    throw io::InputError("{}", excess);
  }
  const Dataset dataset = make_dataset(job, entries, settings[0]);
  positive_classes(settings[0], dataset);
  check_options_apply(job, config, settings, describer, dataset);
  for (const Options& options : settings) check_centers(Workload(job, options, describer, entries, dataset));
}

Run::Run(mpi::World& world, RunRequest request)
    : earlier(request.update ? std::make_optional<Inheritance>(request.update->model) : std::nullopt),
      settings(settings_for(request, earlier)),
      job(world, settings[0]),
      request_(std::move(request)) {
  job.warn_of_idle_cores();
  note_kept_options(job, config());
  call_between_libsvm_iterations(stop_if_asked);
}

void Run::list_corpus() { take_corpus(list_index(job, config().corpus, settings[0])); }

void Run::reopen_corpus() {
  if (job.world.is_root()) {
    lock_ = directory().claim();
    facts_.earlier = io::read_json_if_sound(directory().timings());
  }
  take_corpus(reopen_index(job, directory(), config().corpus, settings[0]));
}

void Run::take_corpus(Index index) {
  index_ = std::move(index);
  if (!earlier) {
    fit_preset_to_images(job, inputs(), settings[0].reading, request_.config);
    settings = settings_for(request_, earlier);
  }
  StoredFeatures stored = stored_features(config());
  if (job.is_first() && !index_.listed) stored.bands = stored_band_count(directory());
  describer_ = std::make_unique<Describer>(make_describer(job, with_all_features(settings), inputs(), stored, network));
  make_bags();
  io::guard_outputs(job, directory().root(), directory().own_files(), files_read());

  const auto timer = job.time("index");
  if (job.world.is_root()) {
    if (!lock_) lock_ = directory().claim();
    rollback_.emplace(directory().settings_files());
    facts_.resumed =
        !io::stored_files(directory().features(), "").empty() || !io::stored_files(directory().fits(), "").empty();
  }
  job.wait_for_all();
  if (index_.listed) check_listing();
}

io::CommandInputs Run::files_read() const {
  io::CommandInputs read{.named = io::expanded(config().corpus), .entries = inputs()};
  read.named.insert(read.named.end(), index_.table.sheets.begin(), index_.table.sheets.end());
  const io::Path network_file = settings[0].network_file;
  read.named.push_back(network_file);
  for (std::size_t weights = 1; weights < network.names.size(); ++weights) {
    read.named.push_back(network_file.parent_path() / network.names[weights]);
  }
  return read;
}

bool Run::is_as_stored() const {
  const auto method_of = [](Settings all) {
    std::erase_if(all, [](const auto& setting) { return find_option(setting.first)->stage == Stage::kJob; });
    return all;
  };
  return !index_.listed &&
         method_of(config().settings) == method_of(config_for_stage(directory(), OptionChanges()).settings);
}

void Run::make_bags() {
  if (!settings[0].corpus.columns.bag.empty()) bags_ = examples_of(job, inputs(), settings[0]);
}

void Run::check_listing() {
  if (const std::string excess = too_many_skipped(job, entries(), settings[0]); !excess.empty()) {
    write_image_list(job, directory().images(), entries(), /*dataset=*/nullptr, {});
    refuse_skipped(excess);
  }
  for (const auto& warning : label_warnings(job, entries(), settings[0])) job.warn(warning);
  if (const double aspect = describer_->remarks().input_aspect; aspect > 0) {
    warn_of_squeezing(job, inputs(), describer_->reading(), aspect);
  }
  const Dataset dataset = make_dataset(job, entries(), settings[0]);
  require_earlier_classes(dataset);
  positive_classes(settings[0], dataset);
  size_up(dataset);
  if (!job.is_first()) return;
  plan = choose_plan(workloads_[0]);
  for (const Workload& work : workloads_) check_disk(work, plan, directory());
}

void Run::refuse_skipped(const std::string& excess) const {
  job.wait_for_all();  // until the list is there
  throw io::InputError("{}; {} lists them all", excess, directory().images().string());
}

void Run::size_up(const Dataset& dataset) {
  workloads_.clear();
  for (const Options& options : settings) {
    Workload& work = workloads_.emplace_back(job, options, *describer_, entries(), dataset);
    work.sweep = sweeps();
    work.nodes = static_cast<double>(job.world.nodes());
    work.ranks_per_node = static_cast<double>(job.world.node_size());
    work.threads = static_cast<double>(thread_count());
    work.memory = job.memory;
    work.shared_memory = job.shared_memory;
    check_centers(work);
  }
  if (!job.is_first()) workloads_.clear();
  // The Matching kernel comes first, since the plan must be one that it allows.
  const auto size = [](const Workload& work) { return std::pair(work.options.kernel.kind, work.item_bytes()); };
  std::ranges::stable_sort(workloads_, std::greater(), size);
}

void Run::require_earlier_classes(const Dataset& dataset) const {
  if (earlier && request_.update && !request_.update->may_drop_classes) earlier->require_all_classes(dataset);
}

void Run::require_memory() const {
  for (const Workload& work : workloads_) check_memory(work, plan);
}

void Run::save_options() {
  if (!job.world.is_root()) return;
  io::write_text(directory().config(), to_toml(config()));
  job.progress_file = directory().progress();
  write_progress(job, "starting", 0);
}

void Run::look_ahead(bool model_follows, bool extracts) {
  if (!job.is_first() || (extracts && sweeps())) return;
  const Workload& work = workloads_[0];
  std::vector<double> steps = fit_seconds(work, plan, likely_speeds(work));
  if (!model_follows && work.fit_tests.back() == 0) steps.pop_back();
  if (extracts) steps.insert(steps.begin(), 0);
  job.outlook = Outlook(std::move(steps));
}

void Run::extract() {
  for (const Workload& work : workloads_) check_extraction_memory(work);
  if (index_.listed) {
    update_index(job, directory(), index_.table);
    make_bags();  // again, now that their members have hashes
  }
  settle_scale(job, directory(), inputs(), index_.listed, *describer_);
  if (earlier && job.world.is_root()) earlier->require_same_features(settings[0], *describer_, network);
  if (describer_->reduces_sets() && !earlier) settle_basis(job, directory(), inputs(), *describer_);
  job.wait_for_all();  // until an earlier model has passed
  if (describer_->reduces_sets() && earlier) describer_->use_basis(earlier->model().shape.basis);
  method_ = describer_->with_findings(Options{config().settings}.method_key());

  const auto timer = job.time("index");
  dataset_ = make_dataset(job, entries(), settings[0]);
  check_options_apply(job, config(), settings, *describer_, dataset_);
  job.note(fmt::format("{} images in {} classes, {}; {} x {}", dataset_.size(), dataset_.classes.size(),
                       protocol_name(dataset_), io::counted(job.world.size(), "rank"),
                       io::counted(thread_count(), "thread")));
  ShardInventory shards(job, directory().features(), describer_->with_signatures(), request_.check);
  job.outlook.begin_step(job.timers.elapsed());
  extract_missing(job, directory(), entries(), dataset_, shards);
  review_extraction(shards);

  const FeatureStore store(job, shards, dataset_.contents);
  for (const Options& options : settings) {
    if (workspaces.contains(types_key(options))) continue;
    workspaces.emplace(types_key(options),
                       Workspace{job, directory(), entries(), store.for_setting(options), dataset_});
  }
}

// Leaves out the images that could not be decoded, and records what became of each.
void Run::review_extraction(const ShardInventory& shards) {
  const Options& options = settings[0];
  Contents contents;
  for (const io::Entry& entry : entries()) contents.push_back(entry.content);
  bool skipped = false;
  for (std::size_t i = 0; const auto& reason : shards.reasons(contents)) {
    io::Entry& entry = entries()[i++];
    if (!reason || !dataset_.takes(entry)) continue;
    entry.problem = *reason;
    skipped = true;
  }
  const std::string excess = too_many_skipped(job, entries(), options);
  if (job.any(skipped) && excess.empty()) dataset_ = make_dataset(job, entries(), options);
  require_earlier_classes(dataset_);
  positive_classes(options, dataset_);
  if (excess.empty()) find_copies(shards);
  facts_.images = dataset_.size();
  facts_.dataset =
      dataset_key(job, entries(), options, job.ask_first([&] { return directory().format_version(); })).hex();
  if (job.is_first()) directory().begin_outputs(method_.with(facts_.dataset, config().sweep).hex());
  const auto facts = shards.find(contents);
  write_image_list(job, directory().images(), entries(), &dataset_, facts);
  if (!excess.empty()) refuse_skipped(excess);

  std::size_t without_points = 0;
  for (std::size_t i = 0; i < facts.size(); ++i) {
    without_points += dataset_.takes(entries()[i]) && facts[i]->status == io::ImageStatus::kNoPoints ? 1 : 0;
  }
  warnings = label_warnings(job, entries(), options);
  for (const auto& warning : dataset_warnings(job, entries(), dataset_, job.sum(without_points), options)) {
    job.warn(warnings.emplace_back(warning));
  }
  const KindSurvey kinds = survey_kinds(job, entries(), dataset_, shards);
  dataset_.training_kinds = kinds.of_training_inputs;
  for (const std::string& warning : kinds.warnings) job.warn(warnings.emplace_back(warning));
  size_up(dataset_);
}

void Run::find_copies(const ShardInventory& shards) {
  const Options& options = settings[0];
  const Shared<DatasetInput> members = inputs_of(job, entries(), dataset_);
  const CopySearch search{job, directory(), inputs(), dataset_, members, shards};
  join_copies(job, members, options.joins_near_copies ? find_near_copies(search) : NearCopies(), options, dataset_);
  if (const Copies& copies = dataset_.copies; copies.were_looked_for && copies.images > 0) {
    job.note(fmt::format("{} images are copies or near-copies, in {}", copies.images,
                         io::counted(copies.groups.size(), "group")));
  }
}

void Run::settle_plan() {
  if (job.world.is_root()) {
    const io::Key key = method_.with(std::span<const std::uint64_t>(dataset_.contents));
    plan = earlier ? choose_plan(workloads_[0]) : recorded_plan(job, directory(), workloads_[0], key);
    job.note(fmt::format("solver: {}", describe_plan(workloads_[0], plan)));
    facts_.work = method_.with(plan.solver_number(), plan.landmarks, settings[0].no_model, settings[0].no_report).hex();
  }
  job.share(plan);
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
