#include "pipeline/commands/project.hpp"

#include "io/system/input_memory.hpp"
#include "io/text/text.hpp"

namespace imk {
namespace {

// The folder's model is opened like that of an update, which checks that the shards hold its features.
RunRequest with_its_model(RunRequest request, Project::ModelUse use) {
  const io::Path model = request.directory.model();
  request.needs_classes = false;
  if (use != Project::ModelUse::kNone && std::filesystem::exists(model)) {
    request.update = {.model = model, .may_drop_classes = true, .brings_bases = is_update(model)};
  } else if (use == Project::ModelUse::kNeeded) {
    throw io::InputError("{} has no model yet; train one with 'imk run' and some labels",
                         request.directory.root().string());
  }
  return request;
}

// Collective. The inventory must have kept just the inputs that differ.
std::vector<std::string> differences_of(const Archive& archive, const ShardInventory& shards, const InputKinds& usual) {
  const bool are_sets = shards.describer().imported_dimension() > 0;
  std::vector<mpi::Keyed<std::string>> unlike;
  for (const ShardSummary& shard : shards.local_shards()) {
    const io::InputTable& inputs = shard.inputs;
    for (std::size_t row = 0; row < inputs.contents.size(); ++row)
      unlike.push_back({inputs.contents[row], usual.difference(inputs.kinds[row], inputs.sizes[row], are_sets)});
  }
  Contents inputs;
  for (const io::Entry& example : archive.examples)
    std::ranges::transform(example.inputs(), std::back_inserter(inputs), &io::Entry::content);
  const auto found = mpi::look_up(archive.job.world, std::move(unlike), inputs);
  std::vector<std::string> differences;
  auto of_input = found.begin();
  for (const io::Entry& example : archive.examples) {
    const auto end = of_input + std::ssize(example.inputs());
    differences.push_back(std::max_element(std::exchange(of_input, end), end)->value_or(""));
  }
  return differences;
}

}  // namespace

Project::Project(mpi::World& world, RunRequest request, ModelUse use)
    : run(world, with_its_model(std::move(request), use)) {
  run.reopen_corpus();
  const std::size_t unlabelled =
      world.allreduce_sum(std::ranges::count_if(run.corpus.examples(), &std::string::empty, &io::Entry::label));
  if (unlabelled == 0 || run.settings[0].with_unlabelled()) return;
  std::vector<std::string> remedy{"imk", "extract"};
  std::ranges::copy(run.config().corpus, std::back_inserter(remedy));
  remedy.insert(remedy.end(), {"-o", run.directory().root(), "--with-unlabelled"});
  throw io::InputError("{} was extracted without its {}; this adds them: {}", run.directory().root().string(),
                       io::counted(unlabelled, "unlabelled image"), io::shell_command(remedy));
}

void Project::guard(const std::vector<io::Path>& written, const std::vector<std::string>& also_read) const {
  io::CommandInputs inputs = run.files_read();
  std::ranges::copy(also_read, std::back_inserter(inputs.named));
  for (const io::Path& file : written) {
    if (std::filesystem::is_directory(file))
      throw io::InputError("{} is a folder; give -o a file's name", file.string());
  }
  io::guard_outputs(run.job.world, written[0], written, inputs);
}

void Project::open(const std::function<void(Model&)>& complete) {
  Job& job = run.job;
  std::optional<Model> model = run.earlier ? std::optional(load_model(job, run.directory().model())) : std::nullopt;
  const InputKinds usual = model ? model->input_kinds : InputKinds();
  const bool are_sets = run.corpus.describer.value().imported_dimension() > 0;
  const ShardInventory shards = run.fill_shards([&](const io::InputTable& inputs, std::size_t row) {
    return !usual.difference(inputs.kinds[row], inputs.sizes[row], are_sets).empty();
  });
  const FeatureStore store(job, shards, io::contents_of(run.corpus.examples()));
  archive = std::make_unique<Archive>(job, run.corpus.examples(), model ? store.for_setting(model->options) : store);
  if (!model) return;
  if (job.world.is_root() && run.directory().is_outdated(run.directory().model())) {
    job.warn("the model is from earlier labels or options; 'imk train' brings it up to date");
  }
  if (complete) complete(*model);
  differences = differences_of(*archive, shards, usual);
  labeller = std::make_unique<Labeller>(*archive, run.directory(), std::move(*model));
}

Model load_model(Job& job, const io::Path& path) {
  io::require_memory(static_cast<double>(io::file_state(path).size), path.string() + ": holding it");
  return read_model(path, [&](std::size_t size, const FillBytes& fill) {
    return fill_per_node(job.world, size, fill, /*spared=*/0);
  });
}

}  // namespace imk
