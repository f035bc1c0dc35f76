#include "pipeline/planning/memory.hpp"

#include <algorithm>
#include <numeric>

#include "pipeline/rows/decide.hpp"
#include "pipeline/training/center_search.hpp"
#include "pipeline/training/clustering.hpp"
#include "pipeline/training/tuning_costs.hpp"

namespace imk {
namespace {

constexpr double kMegabyte = 1 << 20;
constexpr double kRankBytes = 20 * kMegabyte, kThreadBytes = 8 * kMegabyte;
// Pages of shared libraries, which count in each rank's resident size.
constexpr double kLibraryBytes = 90 * kMegabyte;
// For what the allocator keeps, and for shared memory that monitors count in each rank.
constexpr double kMargin = 1.15;
constexpr double kCacheMargin = 1.01;  // a cache is one array of a known size
// On the rank that owns it: an image's entry and its results, with their passing copies, beside their strings.
constexpr double kOwnBytesPerImage = 520;
// Once a node: the dataset, the feature store and the fit at hand, or the list of what is to be read.
constexpr double kNodeBytesPerImage = 200;
// On every rank: passing lists of a fit's images, such as their labels.
constexpr double kRankBytesPerImage = 20;
constexpr double kCopiesOfDecisions = 2;   // by image, and by class
constexpr double kShardsPerThread = 3;     // as descriptors, as a shard, and as a file's bytes
constexpr double kReportBytesPerCell = 8;  // of the confusion matrix, as a table of text while that grows

// On disk. An image's strings are in the index and in two tables.
constexpr double kStoredCopiesOfStrings = 3, kTableBytesPerImage = 100, kShardHeaderBytes = 8192;
constexpr double kFloatBits = 32;

double table_bytes(const Workload& work) { return work.images * (kNodeBytesPerImage + work.path_bytes); }

// Without room for them, each rank has its own.
double shared_tables(const Workload& work) {
  return table_bytes(work) + kSparedSharedMemory <= work.shared_memory ? table_bytes(work) : 0;
}

double mail_in_use(const Workload& work) {
  return work.ranks_per_node == 1 ? 0 : row_mail_bytes(work.memory, work.shared_memory, work.ranks_per_node);
}

double resident_memory(const Workload& work) {
  const double shards = kShardsPerThread * work.images_per_shard() * work.shard_bytes_per_image();
  const double thread = kThreadBytes + work.extractors.thread + shards + largest_stream_batch(work) * work.item_bytes();
  const double rank = kRankBytes + work.extractors.rank + work.images * kRankBytesPerImage;
  const double copies = shared_tables(work) > 0 ? 1 : work.ranks_per_node;
  const double index = work.images * (kOwnBytesPerImage + work.path_bytes) / work.nodes + copies * table_bytes(work);
  const double tests = std::accumulate(work.fit_tests.begin(), work.fit_tests.end(), 0.0);
  const double decisions = kCopiesOfDecisions * kFloatBytes * work.classes * tests / work.nodes;
  return index + decisions + mail_in_use(work) + work.ranks_per_node * rank + work.workers_per_node() * thread +
         work.largest_sets.memory(work.workers_per_node());
}

double model_bytes(const Workload& work, const Plan& plan, double bits) {
  const double support = plan.solver().likely_support(work, plan, work.largest_train) * std::sqrt(work.center_sets());
  return work.options.no_model ? 0 : support * work.item_bytes() * bits / kFloatBits;
}

// All of it on the first rank's node.
Memory finishing_memory(const Workload& work, const Plan& plan) {
  constexpr double kListedCoefficientBytes = 3 * (sizeof(std::size_t) + sizeof(double));  // solved, sent and received
  const double lists = kListedCoefficientBytes * work.classes * likely_class_support(work.largest_train, work.classes);
  const double tests = *std::max_element(work.fit_tests.begin(), work.fit_tests.end());
  const double deciding = deciding_memory(work, tests) + std::min(work.journals(), kFloatBytes * tests * work.classes);
  const double bits = kFloatBits + static_cast<double>(work.options.model_precision);  // as collected, and as stored
  const double model =
      model_bytes(work, plan, bits) + (work.options.no_model ? 0 : plan.solver().solution_bytes(work, plan));
  const double report = work.options.no_report ? 0 : kReportBytesPerCell * work.classes * work.classes;
  const double kept = plan.solver().kept_items(work, plan) + plan.solver().solution_bytes(work, plan);
  return {.least = kept + std::max({lists, deciding, model, report}),
          .shared = lent_items_memory(work, work.largest_train)};
}

}  // namespace

MemoryNeeds::MemoryNeeds(const Workload& work, const Plan& plan)
    : resident(resident_memory(work)),
      clustering{.least = std::max(clustering_memory(work), search_memory(work))},
      tuning(tuning_memory(work, plan)),
      solving(plan.solver().memory(work, plan)),
      finishing(finishing_memory(work, plan)),
      always_shared_(shared_tables(work) + mail_in_use(work)),
      libraries_(work.ranks_per_node * kLibraryBytes),
      available_(work.memory) {}

double MemoryNeeds::least() const {
  return kMargin * (resident + std::max({clustering.least, tuning.least, solving.least, finishing.least}));
}

double MemoryNeeds::least_to_extract() const { return kMargin * resident; }

double MemoryNeeds::shared() const {
  return always_shared_ + std::max({tuning.shared, solving.shared, finishing.shared});
}

double MemoryNeeds::room_for(const Memory& phase) const {
  return std::max(0.0, std::floor((available_ - libraries_ - kMargin * (resident + phase.least)) / kCacheMargin) - 1);
}

double MemoryNeeds::peak() const {
  double most = least();
  for (const Memory& phase : {tuning, solving}) {
    most =
        std::max(most, kMargin * (resident + phase.least) + kCacheMargin * std::min(phase.optional, room_for(phase)));
  }
  return most + libraries_;
}

double checkpoint_disk(const Workload& work, const Plan& plan) {
  return tuning_checkpoint_disk(work, plan) + plan.solver().checkpoint_disk(work, plan);
}

double disk_needed(const Workload& work, const Plan& plan) {
  const double decisions = kFloatBytes * work.classes;
  const double image =
      work.shard_bytes_per_image() + kStoredCopiesOfStrings * work.path_bytes + kTableBytesPerImage + decisions;
  const double headers = kShardHeaderBytes * work.shards();
  const double coefficients = static_cast<double>(work.fit_trains.size()) * plan.solver().solution_bytes(work, plan);
  const double model = model_bytes(work, plan, static_cast<double>(work.options.model_precision)) +
                       (work.options.no_model ? 0 : work.extractors.model);
  return work.images * image + headers + coefficients + model;
}

}  // namespace imk
