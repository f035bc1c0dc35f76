#include "pipeline/commands/predict.hpp"

#include <algorithm>

#include "io/corpus/descriptor_sets.hpp"
#include "io/error.hpp"
#include "io/index_file.hpp"
#include "io/input_memory.hpp"
#include "io/run_directory.hpp"
#include "io/text.hpp"
#include "mpi/shared_array.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/rows/entry_groups.hpp"
#include "pipeline/rows/listing.hpp"
#include "pipeline/rows/warnings.hpp"
#include "pipeline/rows/workload.hpp"
#include "pipeline/runtime/journal.hpp"

namespace imk {
namespace {

constexpr std::size_t kLargestChunk = 96, kWantedChunks = 16;
constexpr std::size_t kChunkBytes = 16 << 20;  // of descriptor sets, beyond which a chunk takes no more

// Collective, as is the end of each allocation. Where shared memory is short, as in a container, each rank has a copy.
SupportMemory once_a_node(mpi::World& world) {
  return [&world](std::size_t size, const std::function<void(std::byte*)>& fill) -> std::shared_ptr<const std::byte> {
    const bool short_of_room = world.node_size() > 1 && mpi::shared_memory_room() < static_cast<double>(size);
    if (world.any(short_of_room)) return private_memory(size, fill);
    const auto array = std::make_shared<mpi::SharedArray<std::byte>>(world, size);
    if (world.node_rank() == 0) fill(array->values().data());
    array->publish();
    return {array, array->values().data()};
  };
}

// Collective. A model does not name its images, but the index of its run folder does. Elsewhere, hashes stand in.
void name_support(const Job& job, const io::Path& index_file, Model& model) {
  const auto unnamed = [](const ModelPart& part) { return part.paths.size() < part.contents.size(); };
  if (std::ranges::none_of(model.parts, unnamed)) return;
  const auto index = (job.world.is_root() ? io::read_index(index_file) : std::nullopt).value_or(io::StoredIndex());
  std::unordered_map<std::uint64_t, std::string_view> paths;
  for (const io::Entry& entry : index.entries) {
    if (entry.split != io::Split::kTest) paths.emplace(entry.content, entry.path);
  }
  if (paths.empty()) {
    job.note("the model is not in its run folder, so --nearest gives content hashes; --keep-paths stores the paths");
  }
  for (ModelPart& part : model.parts) {
    for (const std::uint64_t content : part.contents) {
      part.paths.push_back(paths.contains(content) ? std::string(paths.at(content)) : fmt::format("{:016x}", content));
    }
    job.share(part.paths);
  }
}

Model load_model(Job& job, const PredictRequest& request) {
  io::require_memory(static_cast<double>(io::file_state(request.model).size), request.model.string() + ": holding it");
  Model model = read_model(request.model, once_a_node(job.world));
  const io::RunDirectory beside(std::filesystem::canonical(request.model).parent_path());
  if (request.extras.nearest > 0) name_support(job, beside.index(), model);
  return model;
}

void check_request(const PredictRequest& request, const Classifier& classifier, const io::Entries& entries) {
  std::vector<std::string> inputs = request.inputs;
  inputs.push_back(request.model);
  for (const auto& input : inputs) {
    if (std::error_code absent; std::filesystem::equivalent(input, request.output, absent)) {
      throw io::InputError("-o {} would overwrite an input; choose another name", request.output.string());
    }
  }
  if (std::filesystem::is_directory(request.output)) {
    throw io::InputError("-o {} is a folder; name a file, such as labels.csv", request.output.string());
  }
  if (const io::Path& folder = request.extras.explain;
      std::filesystem::exists(folder) && !std::filesystem::is_directory(folder)) {
    throw io::InputError("--explain {} is a file; name a folder for the pictures", folder.string());
  }
  const auto kind = [](std::size_t d) { return d == 0 ? "images" : fmt::format("descriptors of {} dimensions", d); };
  const std::size_t trained = classifier.describer().imported_dimension();
  if (const std::size_t given = imported_dimension_of(entries); given != trained) {
    throw io::InputError("{} was trained on {}, and {} holds {}; give it inputs of its own kind",
                         request.model.string(), kind(trained), request.inputs[0], kind(given));
  }
  if (trained == 0) return;
  const double workers = io::ranks_on_node() * static_cast<double>(thread_count());
  const auto largest = std::ranges::max_element(entries, {}, &io::Entry::size);
  io::require_memory(LargestSets(entries, trained).memory(workers),
                     fmt::format("{}: working on sets as large as {}", largest->file, largest->path));
}

// The inputs' own order, but those that can only be streamed trade places, so that their archives are read front to
// back.
Indices working_order(const io::Entries& entries) {
  Indices order = first_indices(entries.size()), places = order;
  std::erase_if(places, [&](std::size_t entry) { return !entries[entry].is_streamed(); });
  Indices streamed = places;
  io::sort_for_reading(entries, streamed);
  for (std::size_t i = 0; i < places.size(); ++i) order[places[i]] = streamed[i];
  return order;
}

// `row_bytes` are those of one descriptor of a set, or 0 for images, which yield a bounded number.
std::vector<Indices> chunks_of(const io::Entries& entries, std::size_t row_bytes) {
  const std::size_t size = std::clamp<std::size_t>(divide_up(entries.size(), kWantedChunks), 1, kLargestChunk);
  std::vector<Indices> chunks;
  std::size_t bytes = 0;
  for (const std::size_t entry : working_order(entries)) {
    const std::size_t own = row_bytes * entries[entry].size;
    if (chunks.empty() || chunks.back().size() == size || bytes + own > kChunkBytes) {
      chunks.emplace_back();
      bytes = 0;
    }
    chunks.back().push_back(entry);
    bytes += own;
  }
  return chunks;
}

// Writes rows in the order of their numbers, whatever the order in which they come.
class OrderedRows {
 public:
  explicit OrderedRows(io::TextFile& file) : file_(file) {}

  void add(std::size_t number, std::string row) {
    waiting_.emplace(number, std::move(row));
    for (; !waiting_.empty() && waiting_.begin()->first == written_; ++written_) {
      file_.add(waiting_.extract(waiting_.begin()).mapped());
    }
  }

 private:
  io::TextFile& file_;
  std::map<std::size_t, std::string> waiting_;
  std::size_t written_ = 0;
};

void warn_of_odd_images(const Job& job, const Tally& tally, const Classifier& classifier) {
  if (const auto& range = classifier.describer().reading().range; range && tally.far_from_range > 0) {
    job.warn(fmt::format(
        "{} of {} images lie far outside the model's range, in which {:g} is black and {:g} white, so their labels are "
        "doubtful; convert them to the units of its training images",
        tally.far_from_range, tally.images, range->black, range->white));
  }
  if (const std::string warning = no_points_warning(tally.without_points, tally.images); !warning.empty())
    job.warn(warning);
  if (tally.skipped > 0) job.warn(fmt::format("skipped images ({}), such as {}", tally.skipped, tally.first_skipped));
  if (tally.more_pages > 0) {
    job.warn(fmt::format("only the first page is read of the {} TIFF files that have several", tally.more_pages));
  }
}

void print_summary(const Tally& tally, const PredictRequest& request, double seconds) {
  std::string text = fmt::format("Labelled {} images in {} ({:.0f} a second), and skipped {}: {}\n",
                                 tally.images - tally.skipped - tally.unknown, io::duration(seconds),
                                 static_cast<double>(tally.images) / seconds, tally.skipped, request.output.string());
  if (request.extras.reject > 0) {
    text += fmt::format("{} more are unknown, with a familiarity below {:g}\n", tally.unknown, request.extras.reject);
  }
  for (std::size_t group = 0; group < 2; ++group) {
    if (tally.labelled.at(group) == 0) continue;
    text += fmt::format("Accuracy {:.4f} on the {} {}images whose label the model knows\n",
                        static_cast<double>(tally.right.at(group)) / static_cast<double>(tally.labelled.at(group)),
                        tally.labelled.at(group), group == 0 ? "" : "test ");
  }
  io::say(stdout, text);
}

}  // namespace

void predict(mpi::World& world, Options options, const PredictRequest& request) {
  Job job(world, options);
  job.warn_of_idle_cores();
  const Classifier classifier(load_model(job, request));
  const PredictionRows table(classifier, request.extras, request.model);
  options.corpus.columns.several_labels = !classifier.model().calibration.exclusive();
  io::Entries entries = list_inputs(job, request.inputs, options, /*needs_labels=*/false).entries;
  const io::Path parts = request.output.string() + ".parts";
  std::optional<io::FolderLock> lock;
  if (world.is_root()) check_request(request, classifier, entries);
  if (request.only_check) return;
  if (world.is_root()) lock.emplace(parts);
  std::vector<io::Path> half_written;  // pictures of a job that was killed
  if (world.is_root() && !request.extras.explain.empty()) {
    io::make_folder(request.extras.explain);
    half_written = io::temporaries_in(request.extras.explain);
  }
  Journal journal(job, parts / "chunks");
  journal.expendable = false;

  const std::vector<Indices> groups = chunks_of(entries, classifier.describer().imported_dimension() * sizeof(float));
  const EntryGroups chunks(job, entries, groups);
  entries = io::Entries();
  std::vector<io::EntryReader> readers(thread_count());
  const auto result_of = [&](std::size_t chunk) {
    const io::Entries own = chunks[chunk];
    io::Key key = table.key();
    for (const io::Entry& entry : own) key = key.with(io::hash_bytes(io::pack(entry)));
    if (const auto stored = journal.find(key)) {
      auto finished = io::unpack<Chunk>(*stored);
      if (table.has_its_pictures(finished)) return finished;
    }
    Chunk fresh = table.rows_of(own, readers[thread_number()]);
    journal.keep(key, io::pack(fresh));
    return fresh;
  };
  run_tasks(job, equal_tasks("predicting", chunks.size()), result_of);
  journal.synchronize();

  if (world.is_root()) {
    io::TextFile file(request.output, table.header());
    OrderedRows ordered(file);
    Tally total;
    for (std::size_t chunk = 0; chunk < chunks.size(); ++chunk) {
      const auto [tally, rows, pictures] = result_of(chunk);
      for (std::size_t row = 0; row < rows.size(); ++row) ordered.add(groups[chunk][row], rows[row]);
      total += tally;
    }
    file.commit();
    for (const io::Path& temporary : half_written) std::filesystem::remove(temporary);
    warn_of_odd_images(job, total, classifier);
    print_summary(total, request, job.timers.elapsed());
  }
  journal.discard();
  if (lock) lock->remove();
}

}  // namespace imk
