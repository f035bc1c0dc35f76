#include "pipeline/stages/run.hpp"

#include "io/error.hpp"
#include "io/machine.hpp"
#include "io/text.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/options/kept_options.hpp"
#include "pipeline/report/report.hpp"
#include "pipeline/report/summary.hpp"
#include "pipeline/runtime/progress.hpp"
#include "pipeline/stages/data/describing.hpp"
#include "pipeline/stages/data/extract.hpp"
#include "pipeline/stages/data/image_size.hpp"
#include "pipeline/stages/data/index.hpp"
#include "pipeline/stages/data/listing.hpp"
#include "pipeline/stages/data/survey.hpp"
#include "pipeline/stages/data/warnings.hpp"
#include "pipeline/stages/outputs/details.hpp"
#include "pipeline/stages/outputs/final_model.hpp"
#include "pipeline/stages/outputs/image_list.hpp"
#include "pipeline/stages/planning/memory_check.hpp"
#include "pipeline/stages/sweep.hpp"

namespace imk {
namespace {

std::vector<Options> settings_in(const Config& config) {
  return config.sweep ? expand_sweep(config.settings) : std::vector{parse_options(config.settings)};
}

// An update works from all that a sweep has extracted.
Settings as_one_setting(const Config& config) {
  return config.sweep ? with_all_features(expand_sweep(config.settings)).settings : config.settings;
}

std::vector<Options> for_goal(std::vector<Options> settings, Goal goal) {
  for (Options& options : settings) {
    solvers_for(options);  // refuses a solver that cannot serve them
    if (goal == Goal::kTrain) options.no_model = false;
    if (goal == Goal::kReport) options.no_report = false;
  }
  return settings;
}

io::Key dataset_key(const io::Entries& entries, const Options& options) {
  io::Key key;
  for (const io::Entry& e : entries) key = key.with(e.path, e.label, e.group, e.content, e.fold, e.split);
  if (options.several_labels()) key = key.with("several labels");
  return key.with(options.key(Stage::kDataset));
}

void note_kept_options(const Job& job, const Config& config) {
  if (!config.kept.empty()) job.note("the run folder keeps " + as_flags(config.kept));
  if (!config.dropped.empty()) job.warn("the run folder no longer has " + as_flags(config.dropped));
}

}  // namespace

void check_command(mpi::World& world, Config config) {
  std::vector<Options> settings = for_goal(settings_in(config), Goal::kEverything);
  Job job(world, settings[0]);
  note_kept_options(job, config);
  const io::Entries entries = list_inputs(job, config.corpus, settings[0], /*needs_labels=*/true).entries;
  fit_preset_to_images(job, entries, settings[0].reading, config);
  settings = for_goal(settings_in(config), Goal::kEverything);
  NetworkFiles network;
  const Describer describer = make_describer(job, with_all_features(settings), entries, /*stored_bands=*/0, network);
  if (!world.is_root()) return;
  if (const std::string excess = too_many_skipped(entries, settings[0]); !excess.empty())
    throw io::InputError("{}", excess);
  const Dataset dataset = make_dataset(entries, settings[0]);
  for (const Options& options : settings) check_centers(Workload(options, describer, entries, dataset));
}

Run::Run(mpi::World& world, io::RunDirectory directory, Config config, Goal goal, ShardCheck check,
         std::optional<UpdateRequest> update)
    : directory_(std::move(directory)),
      config_(std::move(config)),
      goal_(goal),
      check_(check),
      update_(std::move(update)),
      earlier_(update_ ? std::make_optional<Inheritance>(update_->model) : std::nullopt),
      settings_(for_goal(update_ && earlier_
                             ? std::vector{earlier_->options_for(as_one_setting(config_), update_->typed)}
                             : settings_in(config_),
                         goal)),
      method_(Options{config_.settings}.method_key()),
      job_(world, settings_[0]) {
  job_.warn_of_idle_cores();
  note_kept_options(job_, config_);
  call_between_libsvm_iterations(stop_if_asked);
  open_corpus();
  if (goal_ == Goal::kExtract) return;
  if (job_.world.is_root()) make_plan();
  job_.share(plan_);
  make_fits();
}

void Run::open_corpus() {
  // An update, and the commands that name a corpus, look at it afresh.
  const bool afresh = goal_ == Goal::kExtract || goal_ == Goal::kEverything || (update_ && update_->lists_again);
  if (!afresh && job_.world.is_root()) lock_ = directory_.claim();
  auto [index, listed] = afresh ? list_index(job_, config_.corpus, settings_[0])
                                : reopen_index(job_, directory_, config_.corpus, settings_[0]);
  io::Entries& entries = index.entries;
  if (config_.awaits_image_size() && !earlier_) {
    fit_preset_to_images(job_, entries, settings_[0].reading, config_);
    settings_ = for_goal(settings_in(config_), goal_);
    method_ = Options{config_.settings}.method_key();
  }
  const std::size_t stored_bands = listed || !job_.world.is_root() ? 0 : stored_band_count(directory_);
  Describer describer = make_describer(job_, with_all_features(settings_), entries, stored_bands, network_);
  {
    const auto timer = job_.time("index");
    if (job_.world.is_root()) claim_folder(entries, describer, afresh, listed);
    job_.world.barrier();
  }
  if (listed) update_index(job_, directory_, index);
  settle_scale(job_, directory_, entries, listed, describer);
  if (earlier_ && job_.world.is_root()) earlier_->require_same_features(settings_[0], describer, network_);
  method_ = describer.with_findings(method_);
  extract(std::move(entries), describer);
}

void Run::claim_folder(const io::Entries& entries, const Describer& describer, bool afresh, bool listed) {
  if (!lock_) lock_ = directory_.claim();
  rollback_.emplace(directory_.settings_files());
  facts_.resumed =
      !io::stored_files(directory_.features(), "").empty() || !io::stored_files(directory_.fits(), "").empty();
  if (!afresh) facts_.earlier = io::read_json_if_sound(directory_.timings());
  if (listed) check_before_extraction(entries, describer);
  if (goal_ != Goal::kExport) {
    io::write_text(directory_.config(), to_toml(config_));
    job_.progress_file = directory_.progress();
  }
  write_progress(job_, "starting", 0);
}

std::vector<Workload> Run::workloads(const Describer& describer, const io::Entries& entries,
                                     const Dataset& dataset) const {
  std::vector<Workload> all;
  for (const Options& options : settings_) {
    Workload& work = all.emplace_back(options, describer, entries, dataset);
    work.sweep = sweeps();
    work.nodes = static_cast<double>(job_.world.nodes());
    work.ranks_per_node = static_cast<double>(job_.world.node_size());
    work.threads = static_cast<double>(thread_count());
    work.memory = job_.memory;
    work.shared_memory = job_.shared_memory;
    check_centers(work);
  }
  // The Matching kernel comes first, since the plan must be one that it allows.
  const auto size = [](const Workload& work) { return std::pair(work.options.kernel.kind, work.item_bytes()); };
  std::stable_sort(all.begin(), all.end(), [&](const Workload& a, const Workload& b) { return size(a) > size(b); });
  return all;
}

// Whatever can be refused from the listing alone is refused before any image is read.
void Run::check_before_extraction(const io::Entries& entries, const Describer& describer) {
  const Options& options = settings_[0];
  if (const std::string excess = too_many_skipped(entries, options); !excess.empty()) {
    write_image_list(directory_.images(), entries, nullptr, {});
    throw io::InputError("{}; {} lists them all", excess, directory_.images().string());
  }
  for (const auto& warning : label_warnings(entries, options)) job_.warn(warning);
  const Dataset dataset = make_dataset(entries, options);
  require_earlier_classes(dataset);
  const auto all = workloads(describer, entries, dataset);
  const Plan plan = choose_plan(all[0]);
  for (const Workload& work : all) {
    if (goal_ == Goal::kEverything) check_memory(work, plan);
    check_extraction_memory(work);
    check_disk(work, plan, directory_);
  }
}

void Run::require_earlier_classes(const Dataset& dataset) const {
  if (earlier_ && update_ && !update_->may_drop_classes) earlier_->require_all_classes(dataset);
}

void Run::extract(io::Entries entries, const Describer& describer) {
  const auto timer = job_.time("index");
  Dataset dataset = job_.world.is_root() ? make_dataset(entries, settings_[0]) : Dataset();
  job_.note(fmt::format("{} images in {} classes, {}; {} x {}", dataset.size(), dataset.classes.size(),
                        protocol_name(dataset), io::counted(job_.world.size(), "rank"),
                        io::counted(thread_count(), "thread")));

  ShardInventory shards(job_, directory_.features(), describer, check_);
  extract_missing(job_, directory_, entries, dataset, shards);

  if (job_.world.is_root()) review_extraction(shards, entries, dataset);
  const FeatureStore store(job_, shards, dataset.contents);
  dataset.share(job_);
  const Extracted& all = extracted_.emplace(Extracted{std::move(entries), std::move(shards), std::move(dataset)});
  for (const Options& options : settings_) {
    if (workspaces_.contains(options.features)) continue;
    workspaces_.emplace(options.features, Workspace{job_, directory_, all.entries, all.shards,
                                                    store.narrowed(options.features), all.dataset});
  }
}

// Leaves out the images that could not be decoded, and records what became of each.
void Run::review_extraction(const ShardInventory& store, io::Entries& entries, Dataset& dataset) {
  const Options& options = settings_[0];
  bool skipped = false;
  for (const std::size_t i : dataset.entries) {
    entries[i].problem = store.reason(entries[i].content);
    skipped = skipped || !entries[i].problem.empty();
  }
  const std::string excess = too_many_skipped(entries, options);
  if (skipped && excess.empty()) dataset = make_dataset(entries, options);
  require_earlier_classes(dataset);

  facts_.images = dataset.size();
  facts_.dataset = dataset_key(entries, options).hex();
  directory_.begin_outputs(method_.with(facts_.dataset, config_.sweep).hex());
  // An image that may have several labels stays, whichever of them are dropped.
  write_image_list(directory_.images(), entries, &store,
                   dataset.labels.exclusive() ? dataset.dropped_classes : std::vector<std::string>());
  if (!excess.empty()) throw io::InputError("{}; {} lists them all", excess, directory_.images().string());
  for (const auto& warning : dataset_warnings(entries, dataset, store, options)) job_.warn(warning);
}

void Run::make_plan() {
  const auto all = workloads(extracted_->shards.describer(), extracted_->entries, extracted_->dataset);
  if (goal_ != Goal::kCluster || config_.sweep) {
    const io::Key key = method_.with(extracted_->dataset.contents);
    plan_ = earlier_ ? choose_plan(all[0]) : settle_plan(job_, directory_, all[0], key);
    const bool solving = goal_ == Goal::kTrain || !directory_.is_current(directory_.results());
    for (const Workload& work : all) {
      if (solving) check_memory(work, plan_);
    }
    job_.note(fmt::format("solver: {}", describe_plan(all[0], plan_)));
  }
  const int solver = plan_.solver_name.empty() ? 0 : plan_.solver_number();
  facts_.work = method_.with(solver, plan_.landmarks, settings_[0].no_model, settings_[0].no_report).hex();
}

void Run::make_fits() {
  const Dataset& dataset = extracted_->dataset;
  SweepOutcome chosen{.best_in_fold = Indices(dataset.fold_count)};
  if (sweeps()) {
    chosen = run_sweep(workspaces_, settings_, plan_);
    sweep_details_ = std::move(chosen.details);
    if (job_.world.is_root()) note_written({directory_.sweep()}, "sweep");
  }
  for (std::size_t fold = 0; fold < dataset.fold_count; ++fold) {
    const Options& options = settings_[chosen.best_in_fold[fold]];
    folds_.emplace_back(workspaces_.at(options.features), options, plan_, fold, fmt::format("fold {}", fold));
  }
  if (dataset.protocol != Protocol::kSplit) {
    const Options& options = settings_[chosen.best];
    final_.emplace(workspaces_.at(options.features), options, plan_, std::nullopt, "model");
  }
  if (earlier_) final_fit().inherit(*earlier_);
}

void Run::note_written(const std::vector<io::Path>& outputs, const char* name) {
  if (rollback_) rollback_->commit();
  directory_.note_written(outputs);
  job_.hooks.task_done("output", name);
}

Fit& Run::fold(std::size_t number) {
  if (number >= folds_.size()) throw io::InputError("--fold {}: this run has folds 0 to {}", number, folds_.size() - 1);
  return folds_[number];
}

// The cluster and gram commands: those steps of every fit, and no more.
void Run::prepare_fits() {
  const auto prepare = [&](Fit& fit) {
    fit.centers();
    if (goal_ == Goal::kGram) fit.store_blocks();
    fit.release(false);
  };
  for (Fit& fit : folds_) prepare(fit);
  if (final_ && !settings_[0].no_model) prepare(*final_);
}

void Run::evaluate(bool with_model) {
  for (std::size_t fold = 0; fold < folds_.size(); ++fold) {
    Fit& fit = folds_[fold];
    fit.machines();
    fit.decisions();
    // While the support is at hand, also for a report that is only put off.
    if (!settings_[0].no_report || !settings_[0].no_model) mistakes_.push_back(worst_mistakes(fit));
    if (speaks_as_model(fit)) fit.confidence();
    job_.note(fmt::format("fold {} of 0 to {} done, with sigma {:g} and C {:g}", fold, folds_.size() - 1,
                          fit.tuning().sigma, fit.tuning().cost));
    write_progress(job_, "evaluating", static_cast<double>(fold + 1) / static_cast<double>(folds_.size()));
    if (!with_model || final_) fit.release(true);  // else the model reuses the support that is in memory
  }
  if (!job_.world.is_root()) return;
  write_results(folds_, held_out_results(folds_));
  note_written({directory_.results(), directory_.predictions(), directory_.suspects()}, "results");
}

// Only 'imk run', or another method, trains afresh over an update.
void Run::protect_update() {
  const Origin origin = job_.world.is_root() ? origin_of(directory_.model()) : Origin::kTraining;
  if (origin == Origin::kUpdate) job_.note("model.h5 was an update, and is now trained afresh");
  const bool in_doubt = origin == Origin::kEither && goal_ == Goal::kTrain && directory_.is_current(directory_.model());
  if (!job_.world.any(in_doubt) || final_fit().is_tuned()) return;
  throw io::InputError(
      "{0} seems to be an update, which this would discard; keep it with '--from {0}', or train afresh with 'imk run'",
      directory_.model().string());
}

void Run::train() {
  if (!earlier_) protect_update();
  write_final_model(final_fit(), std::move(network_), directory_.model());
  if (job_.world.is_root()) note_written({directory_.model()}, "model");
  final_fit().release(true);
}

void Run::report() {
  {
    const auto timer = job_.time("report");
    write_details(folds_, mistakes_, config_, sweep_details_);
    folds_[0].release(true);
  }
  write_timings(job_, directory_.timings(), facts_);
  const auto timer = job_.time("report");
  if (!job_.world.is_root()) return;
  if (directory_.is_outdated(directory_.report())) std::filesystem::remove_all(directory_.figures());
  write_report(directory_);
  note_written({directory_.report()}, "report");
}

void Run::finish() {
  const bool everything = goal_ == Goal::kEverything;
  const bool evaluated = everything || goal_ == Goal::kEvaluate || goal_ == Goal::kReport;
  const bool trained = goal_ == Goal::kTrain || (everything && !settings_[0].no_model);
  if (goal_ == Goal::kCluster || goal_ == Goal::kGram) prepare_fits();
  if (evaluated) evaluate(trained);
  if (trained) train();
  if (goal_ == Goal::kReport || (everything && !settings_[0].no_report)) report();
  write_timings(job_, directory_.timings(), facts_);
  if (!job_.world.is_root()) return;
  if (everything) std::filesystem::remove_all(directory_.checkpoints());
  write_progress(job_, "finished", 1);
  io::say(stdout, evaluated ? run_summary(directory_) : stage_summary(directory_));
}

}  // namespace imk
