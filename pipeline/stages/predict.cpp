#include "pipeline/stages/predict.hpp"

#include <algorithm>

#include "io/corpus/descriptor_sets.hpp"
#include "io/error.hpp"
#include "io/run_directory.hpp"
#include "io/text.hpp"
#include "mpi/shared_array.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/runtime/journal.hpp"
#include "pipeline/stages/data/entry_groups.hpp"
#include "pipeline/stages/data/listing.hpp"
#include "pipeline/stages/data/warnings.hpp"

namespace imk {
namespace {

constexpr std::size_t kLargestChunk = 96, kWantedChunks = 16;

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
  const Classifier classifier(read_model(request.model, once_a_node(world)));
  const PredictionRows table(classifier, request.extras, request.model);
  options.corpus.columns.several_labels = !classifier.model().calibration.exclusive();
  io::Entries entries = list_inputs(job, request.inputs, options, false);
  const io::Path parts = request.output.string() + ".parts";
  std::optional<io::FolderLock> lock;
  if (world.is_root()) check_request(request, classifier, entries);
  if (request.only_check) return;
  if (world.is_root()) lock.emplace(parts);
  if (world.is_root() && !request.extras.explain.empty()) io::make_folder(request.extras.explain);
  Journal journal(job, parts / "chunks");
  journal.expendable = false;

  const std::size_t size = std::clamp<std::size_t>(divide_up(entries.size(), kWantedChunks), 1, kLargestChunk);
  const std::vector<Indices> groups = groups_of(working_order(entries), size);
  const EntryGroups chunks(job, entries, groups);
  entries = io::Entries();
  std::vector<io::EntryReader> readers(thread_count());
  const auto result_of = [&](std::size_t chunk) {
    const io::Entries own = chunks[chunk];
    io::Key key = table.key();
    for (const io::Entry& entry : own) key = key.with(entry.path, entry.label, entry.split, entry.stamp);
    return journal.remember(key, [&] { return table.rows_of(own, readers[thread_number()]); });
  };
  run_tasks(job, equal_tasks("predicting", chunks.size()), result_of);
  journal.synchronize();

  if (world.is_root()) {
    io::TextFile file(request.output, table.header());
    OrderedRows ordered(file);
    Tally total;
    for (std::size_t chunk = 0; chunk < chunks.size(); ++chunk) {
      const auto [tally, rows] = result_of(chunk);
      for (std::size_t row = 0; row < rows.size(); ++row) ordered.add(groups[chunk][row], rows[row]);
      total += tally;
    }
    file.commit();
    warn_of_odd_images(job, total, classifier);
    print_summary(total, request, job.timers.elapsed());
  }
  journal.discard();
  if (lock) lock->remove();
}

}  // namespace imk
