#include "pipeline/cli/command_table.hpp"

#include <algorithm>

#include "io/error.hpp"
#include "io/run_folder/output_guard.hpp"
#include "io/text/text.hpp"
#include "pipeline/commands/count.hpp"
#include "pipeline/commands/forecast.hpp"
#include "pipeline/commands/pick.hpp"
#include "pipeline/commands/predict.hpp"
#include "pipeline/commands/stages.hpp"
#include "pipeline/commands/synth.hpp"
#include "pipeline/options/table.hpp"
#include "pipeline/options/values.hpp"
#include "pipeline/report/comparison.hpp"
#include "pipeline/report/scaling.hpp"
#include "pipeline/report/status.hpp"

namespace imk {
namespace {

using enum Argument::Kind;

constexpr const char* kOutput = "-o,--output";
constexpr const char* kCheck = "--check";
constexpr const char* kNumber = "-n,--number";

bool any_option(const std::string& /*option*/) { return true; }

bool about_resources(const std::string& option) { return option == "threads" || option == "memory"; }

bool about_long_jobs(const std::string& option) {
  return about_resources(option) || option == "checkpoint-seconds" || option == "device";
}

bool about_inputs(const std::string& option) {
  const bool is_for_training = option == "limit" || option == "report-by" || option == "with-unlabelled";
  return about_long_jobs(option) || (find_option(option)->stage == Stage::kIndex && !is_for_training);
}

bool about_synthesis(const std::string& option) { return option == "threads" || option == "seed"; }

Options options_of(const Invocation& call) { return parse_options(call.options.over(default_config(false)).settings); }

// Runs `work`. If an InputError mentions an option that the run folder kept from an earlier command, the message is
// extended to say where the option came from.
void explain_kept_options(const RunRequest& request, const std::function<void()>& work) try {
  work();
} catch (const io::InputError& refusal) {
  Settings named = request.config.kept;
  std::erase_if(named, [&](const auto& setting) {
    const std::string_view message = refusal.what();
    const bool by_value = find_option(setting.first)->is_path() && message.find(setting.second) != std::string::npos;
    return !by_value && message.find("--" + setting.first) == std::string::npos;
  });
  if (named.empty()) throw;
  throw io::InputError("{}. {} keeps {}; give another value, or --preset to start afresh", refusal.what(),
                       request.directory.root().string(), as_flags(named));
}

using RunCommand = std::function<void(mpi::World&, const RunRequest&)>;

RunRequest request_of(const io::RunDirectory& run, Config config, const Invocation& call) {
  return {.directory = run,
          .config = std::move(config),
          .check = call.after_damage ? ShardCheck::kWhole : ShardCheck::kHeads};
}

RunRequest stage_request(const Invocation& call) {
  const io::RunDirectory run(call.text("RUN"));
  return request_of(run, config_for_stage(run, call.options), call);
}

auto from_corpus(const RunCommand& command, bool sweep, bool needs_classes = true) {
  return [=](mpi::World& world, const Invocation& call) {
    const io::RunDirectory run(call.text(kOutput));
    RunRequest request = request_of(run, config_for_corpus(run, sweep, call.options), call);
    request.needs_classes = needs_classes;
    for (const auto& path : call.list("CORPUS")) request.config.corpus.push_back(std::filesystem::absolute(path));
    explain_kept_options(request, [&] { call.flag(kCheck) ? check_command(world, request) : command(world, request); });
  };
}

auto from_run(const RunCommand& command) {
  return [=](mpi::World& world, const Invocation& call) {
    const RunRequest request = stage_request(call);
    explain_kept_options(request, [&] { command(world, request); });
  };
}

void run_export(mpi::World& world, const Invocation& call) {
  const std::string format = call.text("--format");
  if (format == "vectors") return export_vectors_command(world, stage_request(call), call.text(kOutput));
  if (format != "hdf5" && format != "libsvm")
    throw io::InputError("--format '{}': expected hdf5, libsvm or vectors", format);
  export_command(world, stage_request(call),
                 {.fold = call.count("--fold", 0),
                  .for_libsvm = format == "libsvm",
                  .output = call.text(kOutput),
                  .config_file = call.options.config_file});
}

// Accepts a run folder in place of its model file.
io::Path model_at(const io::Path& path) {
  return std::filesystem::is_directory(path) ? io::RunDirectory(path).model() : path;
}

// Whether the folder's model is an update, and `config` changes only the threshold or job options. Training then
// continues the update instead of fitting a new model.
bool continues_update(const io::RunDirectory& run, const Config& config) {
  std::set<std::string> changed = changed_method_options(run, config);
  changed.erase("positive");
  changed.erase("sensitivity");
  return changed.empty() && run.is_current(run.model()) && is_update(run.model());
}

void run_train(mpi::World& world, const Invocation& call) {
  RunRequest request = stage_request(call);
  const bool drops = call.flag("--drop-classes");
  if (call.flag("--from")) {
    request.update = {.model = model_at(call.text("--from")), .typed = call.options.flags, .may_drop_classes = drops};
  } else if (continues_update(request.directory, request.config)) {
    request.update = {.model = request.directory.model(), .may_drop_classes = drops};
  }
  explain_kept_options(request, [&] { (call.flag("--from") ? update_command : train_command)(world, request); });
}

void run_predict(mpi::World& world, const Invocation& call) {
  Extras extras{.top = call.count("--top", 1),
                .nearest = call.count("--nearest", 0),
                .probabilities = call.flag("--probabilities")};
  extras.reject = io::parse_number(call.text("--reject")).value_or(-1);
  if (!(extras.reject >= 0 && extras.reject <= 1)) {
    throw io::InputError("--reject '{}': expected a share from 0 to 1, such as 0.05", call.text("--reject"));
  }
  extras.explain = call.text_if_given("--explain");
  const PredictRequest request{
      model_at(call.text("MODEL")), call.text(kOutput), call.list("IMAGES"), extras, call.flag(kCheck),
      call.options.config_file};
  if (!request.inputs.empty()) return predict(world, options_of(call), request);
  const io::RunDirectory run(request.model.has_parent_path() ? request.model.parent_path() : ".");
  if (!run.exists() || run.model().filename() != request.model.filename()) {
    throw io::InputError("name the images to label, or give a run folder in place of {} to label its own",
                         call.text("MODEL"));
  }
  for (const auto& [name, value] : call.options.flags) {
    if (!about_long_jobs(name)) throw io::InputError("--{} is for images that are named; drop it, or name them", name);
  }
  predict_from_shards(world, request_of(run, config_for_stage(run, call.options), call), request);
}

void run_pick(mpi::World& world, const Invocation& call) {
  const PickRequest wanted{.output = call.text(kOutput),
                           .count = call.count(kNumber, 1),
                           .seed = call.count("--seed", 0),
                           .of_class = call.text_if_given("--class"),
                           .like = call.list("--like"),
                           .at_random = call.flag("--random")};
  const std::array ways{call.flag("--class"), call.flag("--like"), call.flag("--random")};
  if (std::ranges::count(ways, true) > 1) throw io::InputError("give only one of --class, --like and --random");
  pick_command(world, stage_request(call), wanted);
}

void run_count(mpi::World& world, const Invocation& call) {
  count_command(world, stage_request(call),
                {.output = call.text(kOutput),
                 .column = call.text_if_given("--report-by"),
                 .audit = call.text_if_given("--audit")});
}

void run_compare(mpi::World& world, const Invocation& call) {
  if (!world.is_root()) return;
  const io::Json comparison = compare_runs(io::RunDirectory(call.text("FIRST")), io::RunDirectory(call.text("SECOND")));
  io::say(stdout, call.flag("--json") ? io::json_text(comparison) : comparison_text(comparison));
}

void run_plan(mpi::World& world, const Invocation& call) {
  const std::string run = call.flag(kOutput) ? call.text(kOutput) : "run";
  Config config = call.flag(kOutput) ? config_for_corpus(io::RunDirectory(run), /*sweep=*/false, call.options)
                                     : call.options.over(default_config(false));
  config.corpus = call.list("CORPUS");
  forecast(world, config,
           {run, call.count("--nodes", 1), call.count("--ranks-per-node", 1), call.count("--images", 1, "all"),
            call.flag("--json")});
}

void run_status(mpi::World& world, const Invocation& call) {
  if (world.is_root()) io::say(stdout, run_status_text(io::RunDirectory(call.text("RUN"))));
}

void run_synth(mpi::World& world, const Invocation& call) {
  const auto sides = io::split(io::lowercase(call.text("--size")), 'x');
  const double width = io::parse_number(sides[0]).value_or(0), height = io::parse_number(sides.back()).value_or(0);
  if (sides.size() != 2 || std::min(width, height) < 1 || std::max(width, height) > 16384) {
    throw io::InputError("--size '{}': expected WIDTHxHEIGHT from 1 to 16384, such as 160x120", call.text("--size"));
  }
  synthesize(
      world, options_of(call),
      {call.text(kOutput), call.count("--classes", 1), call.count("--per-class", 1), call.count("--test-per-class", 0),
       static_cast<int>(width), static_cast<int>(height), call.flag("--tar")});
}

void run_scaling(mpi::World& world, const Invocation& call) {
  io::guard_outputs(mpi::self(), call.text(kOutput), {io::Path(call.text(kOutput)) / "scaling.csv"});
  if (world.is_root()) io::say(stdout, write_scaling_study(call.list("RUN"), call.text(kOutput), call.flag("--weak")));
}

std::vector<Command> make_commands() {
  const Argument corpus{
      "CORPUS", "images or sets: class folders, a CSV manifest, or tar or zip archives; or sets in one HDF5 file", "",
      kMany};
  const Argument check{kCheck, "only check the options and list the inputs; write nothing", "", kFlag};
  const Argument new_run{kOutput, "the run folder; the same command resumes it"}, run{"RUN", "a run folder"};
  const auto stage = [&](const char* name, const char* summary, const char* example, const RunCommand& command) {
    return Command{name, summary, example, {run}, any_option, from_run(command)};
  };
  return {
      {"run",
       "Extract, cluster, evaluate, train and report",
       "mpirun -n 8 imk run photos/ -o run --preset accurate",
       {corpus, new_run, check},
       any_option,
       from_corpus(run_command, /*sweep=*/false)},
      {"sweep",
       "As run, over comma lists in --centers, --kernel, --centers-from, --neighbors and --position-weight, and "
       "over --features A/B",
       "imk sweep photos/ -o run --preset paper --centers 2,10,80 --kernel im,matching",
       {corpus, new_run, check},
       any_option,
       from_corpus(run_command, /*sweep=*/true)},
      {"predict",
       "Label new images with a model, or a run folder's own from their shards",
       "imk predict run/model.h5 new-photos/ -o labels.csv --top 3",
       {{"MODEL", "a model.h5, or its run folder"},
        {"IMAGES", "image files, folders, manifests or archives; without any, the run folder's", "", kAnyNumber},
        {kOutput, "the CSV file to write"},
        {"--top", "classes to list for each image", "1"},
        {"--reject", "give no label below this familiarity; 0.05 drops about 5% of known images", "0"},
        {"--probabilities", "add each class's probability, as p_CLASS", "", kFlag},
        {"--nearest", "list this many of the most similar support images", "0"},
        {"--explain", "a folder, for a picture and a CSV of each image's evidence", "", kOptional},
        check},
       about_inputs,
       run_predict},
      {"pick",
       "Choose unlabelled images to label next, and write a page to label them on",
       "imk pick project -n 200 -o round2.csv",
       {run,
        {kOutput, "the sheet to write; its page is written beside it"},
        {kNumber, "images to pick", "200"},
        {"--class", "pick the likeliest images of this class", "", kOptional},
        {"--like", "pick the images that are most like these", "", kAnyNumber},
        {"--random", "pick a random sample, as for an audit", "", kFlag},
        {"--seed", "of the random choices", "0"}},
       about_long_jobs,
       run_pick},
      {"count",
       "Count the images of each class in each sample, and correct the counts by an audit",
       "imk count project --report-by month --audit audit.csv -o counts.csv",
       {run,
        {kOutput, "the CSV file to write; its figure is written beside it"},
        {"--report-by", "the column that names each image's sample, or folder", "", kOptional},
        {"--audit", "a sheet with the true labels of a random sample", "", kOptional}},
       about_long_jobs,
       run_count},
      {"extract",
       "First stage: index the corpus and extract its features",
       "imk extract manifest.csv -o run --features sift",
       {corpus, new_run, check},
       any_option,
       from_corpus(extract_command, /*sweep=*/false, /*needs_classes=*/false)},
      stage("cluster", "Stage: fit normalization and centers for each fold and the model",
            "imk cluster run --centers 512", cluster_command),
      stage("gram", "Stage: choose sigma and C; under the gathered solver, also store its Gram matrix", "imk gram run",
            gram_command),
      stage("evaluate", "Stage: train and test each fold's SVMs", "imk evaluate run --cost 10,100", evaluate_command),
      {"train",
       "Stage: write model.h5",
       "imk train run --from last-week.h5",
       {run,
        {"--from", "update this model: keep its centers, sigma, C and weights, and list the corpus again", "",
         kOptional},
        {"--drop-classes", "let the update lose classes that the corpus no longer has", "", kFlag}},
       any_option,
       run_train},
      stage("report", "Stage: write report.html and figures/", "imk report run", report_command),
      {"plan",
       "Estimate memory, disk and time before a run, and print the command that submits it",
       "imk plan photos/ --nodes 4 --ranks-per-node 32 --images 1000000",
       {corpus,
        {kOutput, "the run folder that is meant, whose options count if it exists", "", kOptional},
        {"--nodes", "nodes of the job", "1"},
        {"--ranks-per-node", "ranks on each", "1"},
        {"--images", "extrapolate to this many images", "all"},
        {"--json", "print JSON", "", kFlag}},
       any_option,
       run_plan},
      {"compare",
       "Test whether one run is more accurate than another on the same held-out images",
       "imk compare fast-run accurate-run",
       {{"FIRST", "a run folder"},
        {"SECOND", "another; differences are its accuracy less the first's"},
        {"--json", "print JSON", "", kFlag}},
       nullptr,
       run_compare},
      {"status", "Show how far a run has come", "imk status run", {run}, nullptr, run_status},
      {"export",
       "Write one fold's descriptors, centers, Gram matrix and decision values; or every image's pooled vector",
       "imk export run --fold 0 -o fold.h5",
       {run,
        {kOutput, "the file to write"},
        {"--fold", "its number", "0"},
        {"--format", "hdf5; libsvm for 'svm-train -t 4' (FILE and FILE.test); or vectors, as a .npy", "hdf5"}},
       about_resources,
       run_export},
      {"synth",
       "Draw a synthetic corpus",
       "imk synth -o corpus --classes 10 --per-class 100 --size 160x120",
       {{kOutput, "a new folder"},
        {"--classes", "number of classes", "4"},
        {"--per-class", "images of each", "30"},
        {"--test-per-class", "put this many of each below test/, and the rest below train/", "0"},
        {"--size", "WIDTHxHEIGHT", "160x120"},
        {"--tar", "write tar shards", "", kFlag}},
       about_synthesis,
       run_synth},
      {"scaling",
       "Speed-up and efficiency from finished runs",
       "imk scaling study/runs/* -o study",
       {{"RUN", "run folders", "", kMany},
        {kOutput, "the folder for tables and plots"},
        {"--weak", "the runs' sizes grow with their cores", "", kFlag}},
       nullptr,
       run_scaling},
  };
}

}  // namespace

std::size_t Invocation::count(const std::string& name, std::size_t least, const std::string& zero_word) const try {
  return parse_count(text(name), least, zero_word);
} catch (const std::invalid_argument& expected) {
  throw io::InputError("{} '{}': expected {}", name, text(name), expected.what());
}

const std::vector<Command>& commands() {
  static const std::vector<Command> table = make_commands();
  return table;
}

}  // namespace imk
