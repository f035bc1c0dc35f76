#include "pipeline/stages/data/extract.hpp"

#include <algorithm>
#include <mutex>
#include <unordered_set>

#include "io/error.hpp"
#include "mpi/partition.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/stages/runtime/progress.hpp"

namespace imk {
namespace {

constexpr std::size_t kMostShards = 4096;
// Beside the time that grows with its size, an image costs as much as this many bytes do.
constexpr double kBytesPerImage = 8000;

// The entries of each new shard.
std::vector<Indices> plan_shards(const io::Entries& entries, const Indices& wanted, const FeatureStore& store) {
  Indices order = wanted;
  std::stable_sort(order.begin(), order.end(),
                   [&](auto a, auto b) { return io::reads_before(entries[a], entries[b]); });
  std::unordered_set<std::uint64_t> planned;
  std::vector<Indices> shards;
  for (const std::size_t entry : order) {
    if (store.holds(entries[entry].content) || !planned.insert(entries[entry].content).second) continue;
    if (shards.empty() || shards.back().size() == images_per_shard(wanted.size())) shards.emplace_back();
    shards.back().push_back(entry);
  }
  return shards;
}

// One rank's shards. Its threads take images in reading order, and whichever finishes a shard's last one writes it.
class Extraction {
 public:
  Extraction(const io::Entries& entries, std::vector<Indices> shards, const FeatureStore& store)
      : entries_(entries), shards_(std::move(shards)), store_(store), open_(shards_.size()) {}

  [[nodiscard]] std::size_t images() const {
    std::size_t count = 0;
    for (const Indices& shard : shards_) count += shard.size();
    return count;
  }

  void extract_next() {
    std::unique_lock lock(mutex_);
    const std::size_t shard = next_shard_, slot = next_slot_++;
    if (next_slot_ == shards_[shard].size()) std::tie(next_shard_, next_slot_) = std::pair(shard + 1, 0);
    if (slot == 0) open_[shard].descriptions = spare_descriptions();
    Description& description = open_[shard].descriptions[slot];
    const io::Entry& entry = entries_[shards_[shard][slot]];
    // A compressed tar has one reader, which the threads take turns at. Anything else they read side by side.
    io::EntryReader own_reader;
    if (entry.storage != io::Storage::kCompressed) lock.unlock();
    const io::Bytes bytes = read(lock ? stream_reader_ : own_reader, entry);
    if (lock) lock.unlock();

    store_.describer().describe(bytes, description);
    if (++open_[shard].described == shards_[shard].size()) write(shard);
  }

  io::Bytes summaries;

 private:
  struct OpenShard {
    std::vector<Description> descriptions;
    std::atomic<std::size_t> described = 0;
  };

  static io::Bytes read(io::EntryReader& reader, const io::Entry& entry) {
    std::string problem = "has changed";
    try {
      io::Bytes bytes = reader.read(entry);
      if (io::hash_bytes(bytes) == entry.content) return bytes;
    } catch (const io::BadImage& bad) {
      problem = bad.what();
    }
    throw io::Error("{} is not as it was when the corpus was listed ({}); 'imk run' or 'imk extract' lists it again",
                    entry.path, problem);
  }

  std::vector<Description> spare_descriptions() {
    if (spare_.empty()) return std::vector<Description>(shards_[0].size());
    std::vector<Description> descriptions = std::move(spare_.back());
    spare_.pop_back();
    return descriptions;
  }

  void write(std::size_t number) {
    io::Shard shard = store_.describer().empty_shard();
    for (std::size_t slot = 0; slot < shards_[number].size(); ++slot) {
      append_image(shard, entries_[shards_[number][slot]].content, open_[number].descriptions[slot]);
    }
    const ShardSummary summary = store_.write(shard);
    const std::lock_guard lock(mutex_);
    io::append(summaries, summary);
    spare_.push_back(std::move(open_[number].descriptions));
  }

  const io::Entries& entries_;
  std::vector<Indices> shards_;  // only the last may be smaller than the first
  const FeatureStore& store_;
  std::vector<OpenShard> open_;
  std::vector<std::vector<Description>> spare_;
  std::mutex mutex_;
  io::EntryReader stream_reader_;
  std::size_t next_shard_ = 0, next_slot_ = 0;
};

}  // namespace

std::size_t images_per_shard(std::size_t images) {
  return std::max(std::clamp<std::size_t>(images / 32, 8, 16), divide_up(images, kMostShards));
}

void extract_missing(Job& job, const io::Entries& entries, const Indices& wanted, FeatureStore& store) {
  const auto timer = job.time("extract");
  const std::vector<Indices> shards = plan_shards(entries, wanted, store);
  if (shards.empty()) return;
  std::vector<double> costs;
  std::size_t total = 0;
  for (const Indices& shard : shards) {
    double& cost = costs.emplace_back();
    for (const std::size_t entry : shard) cost += kBytesPerImage + static_cast<double>(entries[entry].size);
    total += shard.size();
  }
  job.note(fmt::format("extracting {} of {} images into {} shards", total, wanted.size(), shards.size()));

  Extraction extraction(entries, pick(shards, mpi::balanced_share(costs, job.world.rank(), job.world.size())), store);
  Progress progress(job, "extracting", total);
  parallel_for(extraction.images(), [&](std::size_t /*turn*/) {
    extraction.extract_next();
    progress.advance();
  });
  progress.finish();

  const io::Bytes all = job.world.all_gather(extraction.summaries);
  for (std::span<const std::byte> rest = all; !rest.empty();) {
    ShardSummary summary;
    io::take(rest, summary);
    store.add(std::move(summary));
  }
}

}  // namespace imk
