#include "pipeline/ingest/extract.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <opencv2/core/utility.hpp>

#include "io/corpus/entry_reader.hpp"
#include "io/error.hpp"
#include "io/text/text.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/ingest/gpu_use.hpp"
#include "pipeline/ingest/reading_list.hpp"
#include "pipeline/model/entry_description.hpp"
#include "pipeline/runtime/progress.hpp"

namespace imk {
namespace {

// The last eighth of the images go into shards of a quarter the size, so that the ranks end together.
constexpr std::size_t kTailShare = 8, kTailShrink = 4;
constexpr std::size_t kUsualMostShards = 4096;

// The number of images that would fill equally many shards if all shards had the full size.
constexpr std::size_t as_whole_shards(std::size_t images) { return images + images / kTailShare * (kTailShrink - 1); }

// Images per shard, before the limit on a shard's bytes.
std::size_t usual_images_per_shard(std::size_t images) {
  const std::size_t few_files = divide_up(as_whole_shards(images), kUsualMostShards);
  return std::max(std::clamp<std::size_t>(images / 32, 8, 16), few_files);
}

// The positions of the `wanted` entries of this rank whose `view` no shard holds yet. Of identical copies, one is
// enough.
Indices missing_entries(const Job& job, const io::Entries& entries, const Indices& wanted, std::size_t view,
                        const ShardInventory& store) {
  Contents contents;
  for (const std::size_t i : wanted) contents.push_back(content_of_view(entries[i].content, view));
  const auto found = store.find(contents);
  std::vector<mpi::Keyed<std::size_t>> numbers;
  for (std::size_t k = 0; k < found.size(); ++k) {
    if (!found[k]) numbers.push_back({contents[k], entries[wanted[k]].number});
  }
  const std::size_t total = job.world.allreduce_sum(entries.size());
  Indices missing = job.world.alltoall(mpi::first_of_each_key(job.world, std::move(numbers)),
                                       [&](std::size_t number) { return job.world.owner(number, total); });
  for (std::size_t& number : missing) number -= job.world.block(total).first;
  return sorted_set(std::move(missing));
}

ReadingList::Groups plan_shards(const ReadingList& list, std::size_t images, const Describer& describer) {
  const ShardLoad each(describer);
  const std::size_t size = usual_images_per_shard(images);
  const std::size_t tail = round_up(list.size() - list.size() / kTailShare, size);
  return list.groups("extracting", [&](Range shard, ReadingList::Load load) {
    const std::size_t most = shard.last - 1 <= tail ? size : divide_up(size, kTailShrink);
    return shard.size() > most || each.of(static_cast<double>(shard.size()), load.parts) > kLargestShardBytes;
  });
}

// One rank's part of the extraction. The rank's threads take the images of the open shard in reading order, and then
// open the next shard from the node's queue. The thread that finishes a shard's last image writes the shard in the
// background, since writing is mostly waiting for the disk.
class Extraction {
 public:
  Extraction(const Job& job, const ReadingList& list, const std::vector<Range>& shards, const ShardInventory& store,
             std::size_t view, TaskQueue& queue)
      : job_(job), list_(list), shards_(shards), store_(store), view_(view), queue_(queue) {}

  // Extracts one image. Returns false once the queue has no more shards.
  bool extract_next() {
    std::unique_lock lock(mutex_);
    if (!open_ || next_slot_ == open_->entries.size()) open_next();
    if (!open_) return false;
    const std::shared_ptr<OpenShard> shard = open_;
    const std::size_t slot = next_slot_++;
    io::Entry& entry = shard->entries[slot];
    const std::uint64_t listed = entry.content;
    io::EntryReader& reader = thread_readers_[thread_number()];
    try {
      // A streamed archive has one reader, so it is read under the lock. Other files are read in parallel.
      reader.prefetch(entry, stream_reader_);
      lock.unlock();
      describe_entry(describer_, reader, entry, shard->descriptions[slot]);
    } catch (const io::BadImage& bad) {
      throw io::ChangedInput(entry, bad.what());
    }
    if (entry.content != listed) throw io::ChangedInput(entry, "has changed");
    if (const std::string& problem = shard->descriptions[slot].problem; view_ > 0 && !problem.empty()) {
      throw io::InputError("{}: a view of it cannot be used ({}); --exclude it, or drop --views", entry.path, problem);
    }
    if (++shard->described == shard->entries.size()) write(*shard);
    return true;
  }

  void finish_writing() {
    for (auto& writing : writings_) finish(writing);
  }

  std::vector<ShardSummary> summaries;

 private:
  struct OpenShard {
    io::Entries entries;
    std::vector<Description> descriptions;
    std::atomic<std::size_t> described = 0;
  };

  void open_next() {
    const auto number = queue_.take();
    open_ = number ? std::make_shared<OpenShard>() : nullptr;
    if (!number) return;
    next_slot_ = 0;
    open_->entries = list_.entries(shards_[*number]);
    if (!spare_.empty()) {
      open_->descriptions = std::move(spare_.back());
      spare_.pop_back();
    }
    open_->descriptions.resize(open_->entries.size());
  }

  void write(OpenShard& finished) {
    auto& writing = writings_[thread_number()];
    finish(writing);
    io::Shard shard = store_.describer().empty_shard();
    for (std::size_t slot = 0; slot < finished.entries.size(); ++slot) {
      append_image(shard, content_of_view(finished.entries[slot].content, view_), finished.descriptions[slot]);
    }
    if (view_ > 0) shard.inputs = {};                                                // a view is no input of the corpus
    if (store_.describer().imported_dimension() > 0) finished.descriptions.clear();  // frees the buffers of huge sets
    // The future keeps its function's arguments, so the shard is moved out of them to be freed once it is written.
    writing =
        std::async([this](io::Shard&& full) { return store_.write(io::Shard(std::move(full))); }, std::move(shard));
    const std::lock_guard lock(mutex_);
    spare_.push_back(std::move(finished.descriptions));
  }

  void finish(std::future<ShardSummary>& writing) {
    if (!writing.valid()) return;
    ShardSummary summary = writing.get();
    job_.hooks.task_done("shard", summary.name);
    const std::lock_guard lock(mutex_);
    summaries.push_back(std::move(summary));
  }

  const Job& job_;
  const ReadingList& list_;
  const std::vector<Range>& shards_;
  const ShardInventory& store_;
  std::size_t view_;
  Describer describer_ = store_.describer().of_view(view_);
  TaskQueue& queue_;
  std::mutex mutex_;
  std::shared_ptr<OpenShard> open_;
  std::size_t next_slot_ = 0;
  std::vector<std::vector<Description>> spare_;  // buffers of finished shards, for reuse
  io::EntryReader stream_reader_;
  std::vector<io::EntryReader> thread_readers_{thread_count()};
  std::vector<std::future<ShardSummary>> writings_{thread_count()};
};

std::string library_instruction_sets() {
  std::vector<std::string> names;
  for (const int feature :
       {CV_CPU_SSE4_1, CV_CPU_AVX, CV_CPU_AVX2, CV_CPU_AVX512_SKX, CV_CPU_AVX_512VNNI, CV_CPU_NEON}) {
    if (cv::checkHardwareSupport(feature)) names.push_back(cv::getHardwareFeatureName(feature));
  }
  return names.empty() ? "baseline" : io::join(names, "+");
}

// Collective. OpenCV and ONNX Runtime pick their instruction sets as they load, so imk cannot align them. Warns if the
// sets differ between the ranks, or from the sets that made the run's earlier shards.
void warn_of_mixed_cpus(Job& job, const io::RunDirectory& run, const ShardInventory& shards) {
  if (shards.describer().imported_dimension() > 0) return;
  std::vector<std::string> sets =
      job.world.gather(std::vector{library_instruction_sets() + (job.gpu.empty() ? "" : " with " + job.gpu)});
  const bool adds_to_others = job.world.allreduce_or(!shards.local_shards().empty());
  if (!job.world.is_root()) return;
  if (const io::Json stored = io::read_json_if_sound(run.cpus()); !stored.is_null() && adds_to_others) {
    for (const std::string earlier : stored["instruction_sets"]) sets.push_back(earlier);
  }
  sets = sorted_set(std::move(sets));
  io::write_json(run.cpus(), {{"instruction_sets", sets}});
  if (sets.size() == 1 || std::exchange(job.warned_of_mixed_cpus, true)) return;
  job.warn(
      fmt::format("features are extracted on CPUs with different instruction sets, or on different devices ({}). "
                  "OpenCV and ONNX Runtime round "
                  "differently on each, so results may depend on which node took an image. Ask for one kind of node, "
                  "as with submit.sh --constraint; or, without a network, name the sets that some lack in "
                  "OPENCV_CPU_DISABLE",
                  io::join(sets, " and ")));
}

// Collective. Extracts one view of the listed images, which are some of the `images` that the shards are to hold.
void extract_list(Job& job, const io::RunDirectory& run, const ReadingList& list, std::size_t images, std::size_t view,
                  ShardInventory& store) {
  if (list.size() == 0) return;
  const GpuUse gpu(job, store.describer());
  warn_of_mixed_cpus(job, run, store);
  const auto [shards, tasks] = plan_shards(list, images, store.describer());
  const std::string of_view = view == 0 ? "" : fmt::format("view {} of ", view + 1);
  job.note(fmt::format("extracting {}{} of {} images into {} shards", of_view, list.size(), images, shards.size()));

  TaskQueue queue(job, tasks, tasks_of_node(job, tasks));
  Extraction extraction(job, list, shards, store, view, queue);
  Progress progress(job, tasks.title, list.size());
  const auto extract_next = [&] {
    const bool extracted = extraction.extract_next();
    if (extracted) progress.advance();
    return extracted;
  };
  do {
    parallel_while(extract_next);
    extraction.finish_writing();
    progress.finish();
  } while (queue.rebalance());

  store.add(std::move(extraction.summaries));
}

}  // namespace

double descriptor_bytes(const FeatureType& type) { return static_cast<double>(empty_features(type).row_bytes()); }

ShardLoad::ShardLoad(const Describer& describer) {
  for (const FeatureType& type : std::span(describer.types()).first(describer.stored_type_count())) {
    const auto points = static_cast<double>(std::max<std::size_t>(type.max_points, 1));
    (type.whole_image ? of_entry : of_part) += descriptor_bytes(type) * points;
  }
}

std::size_t images_per_shard(std::size_t images, double image_bytes) {
  const auto fitting = static_cast<std::size_t>(kLargestShardBytes / image_bytes);
  return std::clamp<std::size_t>(fitting, 1, usual_images_per_shard(images));
}

std::size_t shard_count(std::size_t images, double image_bytes) {
  const std::size_t by_count = divide_up(as_whole_shards(images), usual_images_per_shard(images));
  return std::max(by_count, divide_up(images, images_per_shard(images, image_bytes)));
}

std::vector<Range> chunks_for_labelling(const ReadingList& list, const Describer& describer) {
  constexpr std::size_t kLargestChunk = 96, kWantedChunks = 16;
  constexpr double kChunkBytes = 16 << 20;  // the limit for a chunk of sets or bags
  const std::size_t size = std::clamp<std::size_t>(divide_up(list.size(), kWantedChunks), 1, kLargestChunk);
  const ShardLoad each(describer);
  const auto too_large = [&](Range chunk, ReadingList::Load load) {
    const bool is_bounded = load.parts == static_cast<double>(chunk.size());
    return chunk.size() > size || (!is_bounded && each.of_part * load.parts > kChunkBytes);
  };
  return list.groups("predicting", too_large).ranges;
}

void extract_missing(Job& job, const io::RunDirectory& run, const Corpus& corpus, const Indices& wanted,
                     std::vector<io::Shard> surveyed, ShardInventory& store) {
  const auto timer = job.time("extract");
  const bool stores_surveyed =
      job.world.allreduce_or(!surveyed.empty()) && !job.world.allreduce_or(!store.local_shards().empty());
  if (stores_surveyed) {
    warn_of_mixed_cpus(job, run, store);
    std::vector<ShardSummary> summaries(surveyed.size());
    job.world.for_each("storing shards", surveyed.size(),
                       [&](std::size_t s) { summaries[s] = store.write(surveyed[s]); });
    for (const ShardSummary& summary : summaries) job.hooks.task_done("shard", summary.name);
    store.add(std::move(summaries));
  }
  surveyed.clear();
  const ReadingList list(job, corpus.examples(), missing_entries(job, corpus.examples(), wanted, /*view=*/0, store));
  if (stores_surveyed || list.size() > 0) warn_of_squeezing(job, corpus);
  extract_list(job, run, list, job.world.allreduce_sum(wanted.size()), /*view=*/0, store);
}

void extract_views(Job& job, const io::RunDirectory& run, const Corpus& corpus, ShardInventory& store) {
  const auto timer = job.time("extract");
  const Indices wanted = entries_where(corpus.examples(), [&](const io::Entry& example) {
    return corpus.dataset.takes(example) && example.split != io::Split::kTest;
  });
  for (std::size_t view = 1; view < corpus.dataset.views; ++view) {
    const ReadingList list(job, corpus.examples(), missing_entries(job, corpus.examples(), wanted, view, store));
    extract_list(job, run, list, job.world.allreduce_sum(wanted.size()), view, store);
  }
}

}  // namespace imk
