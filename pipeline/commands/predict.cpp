#include "pipeline/commands/predict.hpp"

#include <algorithm>

#include "io/corpus/bags.hpp"
#include "io/corpus/names.hpp"
#include "io/corpus/set_listing.hpp"
#include "io/error.hpp"
#include "io/run_folder/output_guard.hpp"
#include "io/run_folder/run_directory.hpp"
#include "io/store/index_file.hpp"
#include "io/store/joint_file.hpp"
#include "io/system/input_memory.hpp"
#include "io/text/text.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/commands/project.hpp"
#include "pipeline/costs/workload.hpp"
#include "pipeline/dataset/warnings.hpp"
#include "pipeline/ingest/extract.hpp"
#include "pipeline/ingest/gpu_use.hpp"
#include "pipeline/ingest/listing.hpp"
#include "pipeline/ingest/reading_list.hpp"
#include "pipeline/outputs/prediction_summary.hpp"
#include "pipeline/runtime/journal.hpp"

namespace imk {
namespace {

// Collective. Gives the support images their paths. A model need not store them, but the index of its run folder does.
// An image that is not in the index gets its content hash instead.
void name_support(const Job& job, const io::Entries& examples, Model& model) {
  const auto unnamed = [](const ModelPart& part) { return part.paths.size() < part.contents.size(); };
  if (std::ranges::none_of(model.parts, unnamed)) return;
  using NumberedPath = std::pair<std::size_t, std::string>;  // of identical files, the first in the corpus sorts first
  std::vector<mpi::Keyed<NumberedPath>> paths;
  for (const io::Entry& entry : examples) {
    if (entry.split != io::Split::kTest) paths.push_back({entry.content, {entry.number, entry.path}});
  }
  if (!job.world.allreduce_or(!paths.empty())) {
    job.note("the model is not in its run folder, so --nearest gives content hashes; --keep-paths stores the paths");
  }
  std::vector<std::uint64_t> contents;
  for (const ModelPart& part : model.parts) contents.insert(contents.end(), part.contents.begin(), part.contents.end());
  const auto block = job.world.block(contents.size()).of(contents);
  std::vector<std::string> names;
  for (const auto& found : mpi::look_up(job.world, std::move(paths), {block.begin(), block.end()})) {
    names.push_back(found ? found->second : fmt::format("{:016x}", block[names.size()]));
  }
  names = job.world.allgather(std::move(names));
  auto name = names.begin();
  for (ModelPart& part : model.parts) {
    while (part.paths.size() < part.contents.size()) part.paths.push_back(std::move(*name++));
  }
}

// Collective. The examples of the run folder that a model lies in; none if it lies in no such folder.
io::Entries examples_beside(const Job& job, const io::Path& model) {
  const io::RunDirectory run(std::filesystem::canonical(model).parent_path());
  io::Entries inputs = io::read_index(job.world, run.index()).value_or(io::StoredIndex()).entries;
  return io::in_bags(job.world, std::move(inputs), /*several_labels=*/true);
}

io::Path parts_of(const PredictRequest& request) { return request.output.string() + ".parts"; }

// Collective. Refuses outputs of the wrong kind, and outputs that would replace an input.
void check_outputs(const Job& job, const PredictRequest& request, io::CommandInputs inputs) {
  inputs.named.insert(inputs.named.end(), {request.model, request.config_file});
  if (std::filesystem::is_directory(request.output)) {
    throw io::InputError("-o {} is a folder; name a file, such as labels.csv", request.output.string());
  }
  const io::Path& folder = request.extras.explain;
  if (std::filesystem::exists(folder) && !std::filesystem::is_directory(folder)) {
    throw io::InputError("--explain {} is a file; name a folder for the pictures", folder.string());
  }
  io::guard_outputs(job.world, request.output, {request.output, parts_of(request)}, inputs);
  if (!folder.empty()) io::guard_outputs(job.world, folder, {folder / io::kExplanationEnding});
}

// Collective. Refuses images for a model of descriptor sets, and sets that do not suit the model.
void check_kind(const Job& job, const PredictRequest& request, const Describer& describer, const io::Entries& inputs) {
  const auto kind = [](std::size_t d) { return d == 0 ? "images" : fmt::format("descriptors of {} dimensions", d); };
  const std::size_t trained = describer.imported_dimension(), given = imported_dimension_of(job.world, inputs);
  const bool any_fits =
      trained > 0 && job.world.allreduce_or(std::ranges::count(inputs, trained, &io::Entry::width) > 0);
  const bool any_is_usable =
      job.world.allreduce_or(std::ranges::any_of(inputs, &std::string::empty, &io::Entry::problem));
  if (given == trained || any_fits || !any_is_usable) return;
  throw io::InputError("{} was trained on {}, and {} holds {}; give it inputs of its own kind", request.model.string(),
                       kind(trained), request.inputs[0], kind(given));
}

// Collective. Refuses descriptor sets that are too large for the memory.
void check_sizes(const Job& job, const Classifier& classifier, const io::Entries& entries) {
  const double workers = io::ranks_on_node() * static_cast<double>(thread_count());
  std::vector<std::tuple<double, std::string, std::string>> sizes;  // minus the rows, the file and the path
  if (const auto longest = std::ranges::max_element(entries, {}, &io::Entry::rows); longest != entries.end()) {
    sizes.emplace_back(-static_cast<double>(longest->rows), longest->file, longest->path);
  }
  const auto [size, file, path] = mpi::smallest(job.world, std::move(sizes), 1).at(0);
  const LargestSets largest(job, entries, classifier.describer(), classifier.model().options);
  io::require_memory(largest.memory(workers), fmt::format("{}: working on sets as large as {}", file, path));
}

// Collective. Each rank writes the rows of its block of the inputs, from the chunks that hold them. Returns the total
// tally on the root, and each labelled prediction on exactly one rank.
Chunk write_rows(const Job& job, const io::Path& path, const std::string& header, const ReadingList& list,
                 const std::vector<Range>& chunks, const std::function<Chunk(std::size_t)>& result_of) {
  const auto is_local = [&](std::size_t position) {
    return job.world.owner(list.number(position), list.size()) == job.world.rank();
  };
  Chunk whole;
  io::write_joint_text(job.world, path, header, [&](const auto& add) {
    whole = {};
    std::map<std::size_t, std::string> waiting;  // rows that came before their predecessors, by entry number
    std::size_t next = job.world.block(list.size()).first;
    for (std::size_t c = 0; c < chunks.size(); ++c) {
      Indices local;
      for (std::size_t position = chunks[c].first; position < chunks[c].last; ++position) {
        if (is_local(position)) local.push_back(position);
      }
      if (local.empty()) continue;
      Chunk chunk = result_of(c);
      // Several ranks may read a chunk. The owner of its first entry counts it.
      if (local[0] == chunks[c].first) {
        whole.tally += chunk.tally;
        std::ranges::move(chunk.labelled, std::back_inserter(whole.labelled));
      }
      for (const std::size_t position : local)
        waiting[list.number(position)] = std::move(chunk.rows[position - chunks[c].first]);
      for (; waiting.contains(next); ++next) add(waiting.extract(next).mapped());
    }
  });
  for (const Tally& tally : job.world.gather(std::vector{std::exchange(whole.tally, {})})) whole.tally += tally;
  return whole;
}

void warn_of_odd_images(const Job& job, const Tally& tally, const Classifier& classifier) {
  if (const auto& range = classifier.describer().reading().range; range && tally.far_from_range > 0) {
    job.warn(fmt::format(
        "{} of {} images lie far outside the model's range, in which {:g} is black and {:g} white, so their labels are "
        "doubtful; convert them to the units of its training images",
        tally.far_from_range, tally.images, range->black, range->white));
  }
  if (const auto& [images, details, first_path] = tally.unlike;
      classifier.model().input_kinds.are_many(images, tally.images)) {
    job.warn(fmt::format(
        "{} of {} inputs, such as {}, are unlike those that trained the model, so their labels are doubtful: they {}",
        images, tally.images, first_path, io::join(details, "; or they ")));
  }
  if (const auto& [images, details, first_path] = tally.unscored; images > 0) {
    job.warn(fmt::format("{} images are not scored, since the model lacks their labels, such as {}; its classes are {}",
                         images, io::join(details, ", "), io::some_of(classifier.classes(), /*most=*/20)));
  }
  if (const std::string warning = no_points_warning(tally.without_points, tally.images); !warning.empty())
    job.warn(warning);
  if (tally.skipped > 0) job.warn(fmt::format("skipped images ({}), such as {}", tally.skipped, tally.first_skipped));
  if (tally.more_pages > 0) {
    job.warn(fmt::format("only the first page is read of the {} TIFF files that have several", tally.more_pages));
  }
}

std::string summary_of(const Tally& tally, const PredictRequest& request, const Model& model, double seconds) {
  std::string text = fmt::format("Labelled {} images in {} ({:.0f} a second), and skipped {}: {}\n",
                                 tally.images - tally.skipped - tally.unknown, io::duration(seconds),
                                 static_cast<double>(tally.images) / seconds, tally.skipped, request.output.string());
  if (request.extras.reject > 0) {
    text += fmt::format("{} more are unknown, with a familiarity below {:g}\n", tally.unknown, request.extras.reject);
  }
  if (model.operating_point.is_set()) text += fmt::format("{} are flagged\n", tally.flagged);
  return text;
}

// The work that is the same whether the images come from their files or from shards.
struct Labelling {
  const Classifier& classifier;
  const TrainingRecord& training;
  const PredictionRows& table;
  const ReadingList& list;
  const std::vector<Range>& chunks;
  std::function<Chunk(const io::Entries&, io::EntryReader&)> rows_of;
  Tally of_this_rank;  // what the chunks do not count
};

// Collective. Labels the chunks that no earlier job has finished, writes the table, and prints the summary.
void label_all(Job& job, const PredictRequest& request, const Labelling& work) {
  std::optional<io::FolderLock> lock;
  if (job.world.is_root()) lock.emplace(parts_of(request));
  std::vector<io::Path> half_written;  // pictures of a job that was killed
  if (job.world.is_root() && !request.extras.explain.empty()) {
    io::make_folder(request.extras.explain);
    half_written = io::temporaries_in(request.extras.explain);
  }
  Journal journal(job, parts_of(request) / "chunks");
  journal.expendable = false;

  std::vector<io::EntryReader> readers(thread_count());
  const io::Key table_key = work.table.key();
  const auto result_of = [&](std::size_t chunk) {
    const io::Entries inputs = work.list.entries(work.chunks[chunk]);
    io::Key key = table_key;
    for (const io::Entry& entry : inputs) key = key.with(io::hash_bytes(pack(entry)));
    if (const auto stored = journal.find(key)) {
      auto finished = unpack<Chunk>(*stored);
      if (work.table.has_its_pictures(finished)) return finished;
    }
    Chunk fresh = work.rows_of(inputs, readers[thread_number()]);
    journal.keep(key, pack(fresh));
    return fresh;
  };
  run_tasks(job, equal_tasks("predicting", work.chunks.size()), result_of);
  journal.synchronize();

  Chunk whole = write_rows(job, request.output, work.table.header(), work.list, work.chunks, result_of);
  for (const Tally& tally : job.world.gather(std::vector{work.of_this_rank})) whole.tally += tally;
  const Model& model = work.classifier.model();
  const std::string figures =
      figures_of_predictions(job.world, model, work.training, whole.tally, std::move(whole.labelled));
  if (job.world.is_root()) {
    for (const io::Path& temporary : half_written) std::filesystem::remove(temporary);
    warn_of_odd_images(job, whole.tally, work.classifier);
    io::say(stdout, summary_of(whole.tally, request, model, job.timers.elapsed()) + figures);
  }
  journal.discard();
  if (lock) lock->remove();
}

}  // namespace

void predict(mpi::World& world, Options options, const PredictRequest& request) {
  Job job(world, options);
  job.warn_of_idle_cores();
  Model model = load_model(job, request.model);
  if (request.extras.nearest > 0) name_support(job, examples_beside(job, request.model), model);
  model.options.network.on_gpu = options.network.on_gpu;
  if (options.network.on_gpu && model.network.empty()) job.warn(kGpuWithoutNetwork);
  const Classifier classifier(std::move(model));
  TrainingRecord training(classifier.model());
  const PredictionRows table(classifier, training, request.extras, request.model);
  options.corpus.columns.several_labels = !classifier.model().calibration.exclusive();
  io::Corpus corpus = list_inputs(job, request.inputs, options, /*needs_labels=*/false);
  std::ranges::copy(io::expanded(request.inputs), std::back_inserter(corpus.sheets));
  check_outputs(job, request, {.named = corpus.sheets, .entries = corpus.entries});
  io::Entries entries = std::move(corpus.entries);
  check_kind(job, request, classifier.describer(), entries);
  entries = examples_of(job, std::move(entries), options);
  check_sizes(job, classifier, entries);
  if (const std::string fault = job.world.is_root() ? classifier.describer().fault() : ""; !fault.empty()) {
    job.warn("the model's network cannot be right: " + fault);
  }
  if (request.only_check) return;
  const GpuUse gpu(job, classifier.describer());
  if (io::any_entry_has(world, entries, &io::Entry::label))
    training.look_up_in(job, examples_beside(job, request.model));

  const ReadingList list(job, entries, first_indices(entries.size()));
  entries = io::Entries();
  const auto from_files = [&](const io::Entries& chunk, io::EntryReader& reader) {
    return table.rows_of(chunk, reader);
  };
  label_all(job, request,
            {classifier, training, table, list, chunks_for_labelling(list, classifier.describer()), from_files});
}

void predict_from_shards(mpi::World& world, const RunRequest& folder, const PredictRequest& request) {
  if (request.only_check) {  // which must not lock the folder, since the job that trains its model may be running
    check_outputs(Job(world, parse_options(folder.config.settings)), request,
                  {.named = io::expanded(folder.config.corpus)});
    return;
  }
  Project project(world, folder, Project::ModelUse::kNeeded);
  Job& job = project.run.job;
  check_outputs(job, request, project.run.files_read());
  project.open([&](Model& model) {
    if (request.extras.nearest > 0) name_support(job, project.archive->examples, model);
  });
  const Archive& archive = *project.archive;
  Labeller& labeller = *project.labeller;
  const TrainingRecord training(labeller.classifier().model());
  const PredictionRows table(labeller.classifier(), training, request.extras, request.model);
  check_sizes(job, labeller.classifier(), archive.examples);

  Tally unlike;
  for (std::size_t i = 0; i < archive.examples.size(); ++i) {
    const std::string& difference = project.differences[i];
    if (!difference.empty())
      unlike.unlike.add({.images = 1, .details = {difference}, .first_path = archive.examples[i].path});
  }
  const auto from_shards = [&](io::Entries chunk, io::EntryReader& reader) {
    for (io::Entry& entry : chunk) entry.label.clear();  // nothing is scored, since the run has honest figures
    const io::Shard images = archive.load(chunk);
    return table.rows_of(chunk, images, labeller.decision_values(chunk, &images), reader);
  };
  label_all(job, request, {labeller.classifier(), training, table, archive.list, archive.chunks, from_shards, unlike});
  labeller.flush();
}

}  // namespace imk
