#include "pipeline/rows/extract.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "io/corpus/entry_reader.hpp"
#include "io/error.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/rows/entry_groups.hpp"
#include "pipeline/rows/mixed_cpus.hpp"
#include "pipeline/runtime/progress.hpp"

namespace imk {
namespace {

// The last eighth of the images go into shards of a quarter the size, so that the ranks end together.
constexpr std::size_t kTailShare = 8, kTailShrink = 4;
constexpr std::size_t kUsualMostShards = 4096;
constexpr double kLargestShardBytes = 32 << 20;

constexpr std::size_t as_whole_shards(std::size_t images) { return images + images / kTailShare * (kTailShrink - 1); }

// Where their bytes allow it.
std::size_t usual_images_per_shard(std::size_t images) {
  const std::size_t few_files = divide_up(as_whole_shards(images), kUsualMostShards);
  return std::max(std::clamp<std::size_t>(images / 32, 8, 16), few_files);
}

// The most that it can take in a shard. A set's size is its number of descriptors.
double stored_bytes(const io::Entry& entry, const Describer& describer) {
  double bytes = 0;
  for (const FeatureType& type : describer.types()) {
    bytes += descriptor_bytes(type) * static_cast<double>(type.max_points == 0 ? entry.size : type.max_points);
  }
  return bytes;
}

// The entries of each new shard.
std::vector<Indices> plan_shards(const io::Entries& entries, const Dataset& dataset, const ShardInventory& store) {
  std::vector<bool> wanted(entries.size());
  for (std::size_t i = 0; i < dataset.size(); ++i) {
    const bool copy = i > 0 && dataset.contents[i] == dataset.contents[i - 1];
    wanted[dataset.entries[i]] = !copy && !store.holds(dataset.contents[i]);
  }
  Indices order = first_indices(entries.size());
  std::erase_if(order, [&](std::size_t entry) { return !wanted[entry]; });
  io::sort_for_reading(entries, order);
  const std::size_t size = usual_images_per_shard(dataset.size());
  const std::size_t tail = round_up(order.size() - order.size() / kTailShare, size);
  std::vector<Indices> shards;
  double bytes = 0;
  for (std::size_t i = 0; i < order.size(); ++i) {
    const double own = stored_bytes(entries[order[i]], store.describer());
    const std::size_t most = i <= tail ? size : divide_up(size, kTailShrink);
    if (shards.empty() || shards.back().size() >= most || bytes + own > kLargestShardBytes) {
      shards.emplace_back();
      bytes = 0;
    }
    shards.back().push_back(order[i]);
    bytes += own;
  }
  return shards;
}

// One rank's part. It takes a shard from its node's queue whenever the last one is begun in full. Its threads take
// images in reading order, and whichever finishes a shard's last one writes it.
class Extraction {
 public:
  Extraction(const Job& job, const EntryGroups& shards, const ShardInventory& store, TaskQueue& queue)
      : job_(job), shards_(shards), store_(store), queue_(queue) {}

  // False once the queue gives no more shards.
  bool extract_next() {
    std::unique_lock lock(mutex_);
    if (!open_ || next_slot_ == open_->entries.size()) open_next();
    if (!open_) return false;
    const std::shared_ptr<OpenShard> shard = open_;
    const std::size_t slot = next_slot_++;
    const io::Entry& entry = shard->entries[slot];

    // A streamed archive has one reader, which the threads take turns at. Anything else they read side by side.
    if (!entry.is_streamed()) lock.unlock();
    const auto bytes = read(lock ? stream_reader_ : own_readers_[thread_number()], entry);
    if (lock) lock.unlock();

    io::naming_the_entry(entry, [&] { store_.describer().describe(bytes, shard->descriptions[slot]); });
    if (++shard->described == shard->entries.size()) write(*shard);
    return true;
  }

  std::vector<ShardSummary> summaries;

 private:
  struct OpenShard {
    io::Entries entries;
    std::vector<Description> descriptions;
    std::atomic<std::size_t> described = 0;
  };

  static std::span<const std::byte> read(io::EntryReader& reader, const io::Entry& entry) {
    std::string problem = "has changed";
    try {
      const auto bytes = reader.read(entry);
      if (io::hash_bytes(bytes) == entry.content) return bytes;
    } catch (const io::BadImage& bad) {
      problem = bad.what();
    }
    throw io::Error("{} is not as it was when the corpus was listed ({}); 'imk run' or 'imk extract' lists it again",
                    entry.path, problem);
  }

  void open_next() {
    const auto number = queue_.take();
    open_ = number ? std::make_shared<OpenShard>() : nullptr;
    if (!number) return;
    next_slot_ = 0;
    open_->entries = shards_[*number];
    if (!spare_.empty()) {
      open_->descriptions = std::move(spare_.back());
      spare_.pop_back();
    }
    open_->descriptions.resize(open_->entries.size());
  }

  void write(OpenShard& finished) {
    io::Shard shard = store_.describer().empty_shard();
    for (std::size_t slot = 0; slot < finished.entries.size(); ++slot) {
      append_image(shard, finished.entries[slot].content, finished.descriptions[slot]);
    }
    ShardSummary summary = store_.write(shard);
    job_.hooks.task_done("shard", summary.name);
    const std::lock_guard lock(mutex_);
    summaries.push_back(std::move(summary));
    spare_.push_back(std::move(finished.descriptions));
  }

  const Job& job_;
  const EntryGroups& shards_;
  const ShardInventory& store_;
  TaskQueue& queue_;
  std::mutex mutex_;
  std::shared_ptr<OpenShard> open_;
  std::size_t next_slot_ = 0;
  std::vector<std::vector<Description>> spare_;
  io::EntryReader stream_reader_;
  std::vector<io::EntryReader> own_readers_{thread_count()};
};

}  // namespace

double descriptor_bytes(const FeatureType& type) {
  constexpr std::size_t kPositionBytes = 2 * sizeof(float);
  return static_cast<double>(type.dimension * (type.quantum > 0 ? 1 : sizeof(float)) + kPositionBytes);
}

std::size_t images_per_shard(std::size_t images, double image_bytes) {
  const auto fitting = static_cast<std::size_t>(kLargestShardBytes / image_bytes);
  return std::clamp<std::size_t>(fitting, 1, usual_images_per_shard(images));
}

std::size_t shard_count(std::size_t images, double image_bytes) {
  const std::size_t by_count = divide_up(as_whole_shards(images), usual_images_per_shard(images));
  return std::max(by_count, divide_up(images, images_per_shard(images, image_bytes)));
}

void extract_missing(Job& job, const io::RunDirectory& run, const io::Entries& entries, const Dataset& dataset,
                     ShardInventory& store) {
  const auto timer = job.time("extract");
  const EntryGroups shards(job, entries, plan_shards(entries, dataset, store));
  if (shards.size() == 0) return;
  warn_of_mixed_cpus(job, run, store);
  job.note(
      fmt::format("extracting {} of {} images into {} shards", shards.entry_count(), dataset.size(), shards.size()));

  const Tasks tasks = shards.tasks("extracting");
  TaskQueue queue(job, tasks, tasks_of_node(job, tasks));
  Extraction extraction(job, shards, store, queue);
  Progress progress(job, tasks.title, shards.entry_count());
  const auto extract_next = [&] {
    const bool extracted = extraction.extract_next();
    if (extracted) progress.advance();
    return extracted;
  };
  do {
    parallel_while(extract_next);
    progress.finish();
  } while (queue.deal_again());

  if (job.world.is_root()) store.reserve(shards.entry_count());
  for (ShardSummary& summary : job.collect(std::move(extraction.summaries))) store.add(std::move(summary));
}

}  // namespace imk
