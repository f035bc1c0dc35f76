#include "pipeline/planning/memory.hpp"

#include <algorithm>
#include <numeric>

#include "pipeline/evaluation/metrics.hpp"
#include "pipeline/gram/decide.hpp"
#include "pipeline/ingest/extract.hpp"
#include "pipeline/ingest/neighbors.hpp"
#include "pipeline/training/baseline.hpp"
#include "pipeline/training/centers/center_axes.hpp"
#include "pipeline/training/centers/center_search.hpp"
#include "pipeline/training/centers/clustering.hpp"
#include "pipeline/training/tuning/tuning_costs.hpp"

namespace imk {
namespace {

constexpr double kMegabyte = 1 << 20;
constexpr double kRankBytes = 20 * kMegabyte, kThreadBytes = 8 * kMegabyte;
// Pages of shared libraries, which count in each rank's resident size.
constexpr double kLibraryBytes = 90 * kMegabyte;
// For what the allocator keeps, and for shared memory that monitors count in each rank.
constexpr double kMargin = 1.15;
constexpr double kCacheMargin = 1.01;  // a cache is one array of a known size
// On the rank that owns an image: its entry and its results, with temporary copies but without its strings.
constexpr double kOwnBytesPerImage = 600;
// Once on each node: the dataset, the feature store and the current fit, or else the reading list.
constexpr double kNodeBytesPerImage = 230;
// On every rank: temporary lists of a fit's images, such as their labels.
constexpr double kRankBytesPerImage = 20;
constexpr double kCopiesOfDecisions = 2;   // by image, and by class
constexpr double kShardsPerThread = 3;     // as descriptors, as a shard, and as a file's bytes
constexpr double kReportBytesPerCell = 8;  // for a cell of the confusion matrix, in a growing string

// On disk. An image's strings are in the index and in three tables.
constexpr double kStoredCopiesOfStrings = 4, kTableBytesPerImage = 100, kShardHeaderBytes = 8192;
constexpr double kFloatBits = 32;

double table_bytes(const Workload& work) { return work.inputs * (kNodeBytesPerImage + work.path_bytes); }

// The bytes of the per-image tables in shared memory. 0 if they do not fit there, so that each rank has a copy.
double shared_tables(const Workload& work) {
  return table_bytes(work) + kSparedSharedMemory <= work.shared_memory ? table_bytes(work) : 0;
}

double relay_in_use(const Workload& work) {
  return work.ranks_per_node == 1 ? 0 : row_relay_bytes(work.memory, work.shared_memory, work.ranks_per_node);
}

MemoryNeeds::Parts resident_memory(const Workload& work) {
  const double shards =
      kShardsPerThread * std::min(kLargestShardBytes, work.images_per_shard() * work.shard_bytes_per_image());
  const double thread =
      kThreadBytes + work.extractors.thread + shards + largest_stream_batch(work) * work.encoding_bytes();
  const double rank = kRankBytes + work.extractors.rank + work.images * kRankBytesPerImage;
  const double copies = shared_tables(work) > 0 ? 1 : work.ranks_per_node;
  const double index = work.inputs * (kOwnBytesPerImage + work.path_bytes) / work.nodes + copies * table_bytes(work);
  const double tests = std::accumulate(work.fit_tests.begin(), work.fit_tests.end(), 0.0);
  const double decisions = kCopiesOfDecisions * kFloatBytes * work.classes * tests / work.nodes;
  return {
      {"the lists of images", index},
      {"decision values", decisions},
      {"what each rank holds", relay_in_use(work) + work.ranks_per_node * rank},
      {"what each thread holds", work.workers_per_node() * thread + work.largest_sets.memory(work.workers_per_node())}};
}

// The larger of the two phases around extraction: the survey of the bases, and the search for near-copies.
MemoryNeeds::Phase survey_phase(const Workload& work) {
  const double searched = work.looks_for_near_copies ? work.images * work.parts : 0;
  const double searching = searched * (kNeighborNodeBytes + kNeighborOwnerBytes / work.nodes);
  if (work.survey_bytes > searching) return {"the survey of the descriptors", {work.survey_bytes}};
  return {"the search for near-copies", {searching}};
}

// The encodings that the solver kept stay in memory while the metrics are computed.
double scoring_memory(const Workload& work, const Plan& plan) {
  constexpr double kCopiesOfProbabilities = 2, kScoredImageBytes = 400;  // as they are computed, and sent
  constexpr double kRankedImageBytes = 64;                               // on each rank that has a class
  const double tests = std::accumulate(work.fit_tests.begin(), work.fit_tests.end(), 0.0);
  const double local = (kScoredImageBytes + kCopiesOfProbabilities * kFloatBytes * work.classes) * tests / work.nodes;
  const double ranking =
      kRankedImageBytes * tests * std::min(work.workers_per_node(), std::ceil(work.classes / work.nodes));
  return plan.solver().kept_encodings(work, plan) + local + std::max(ranking, baseline_memory(work));
}

double model_bytes(const Workload& work, const Plan& plan, double bits) {
  const double support = plan.solver().likely_support(work, plan, work.largest_train) * std::sqrt(work.center_sets());
  return work.options.no_model ? 0 : support * work.encoding_bytes() * bits / kFloatBits;
}

// For the root's node, which builds the model and the report.
Memory finishing_memory(const Workload& work, const Plan& plan) {
  constexpr double kListedCoefficientBytes = 3 * (sizeof(std::size_t) + sizeof(double));  // solved, sent and received
  const double lists = kListedCoefficientBytes * work.classes * likely_class_support(work.largest_train, work.classes);
  const double tests = *std::max_element(work.fit_tests.begin(), work.fit_tests.end());
  const double deciding = deciding_memory(work, tests) + std::min(work.journals(), kFloatBytes * tests * work.classes);
  const double bits = kFloatBits + static_cast<double>(work.options.model_precision);  // as gathered, and as stored
  const double model =
      model_bytes(work, plan, bits) + (work.options.no_model ? 0 : plan.solver().solution_bytes(work, plan));
  const double report = work.options.no_report ? 0 : kReportBytesPerCell * work.classes * work.classes;
  const double kept = plan.solver().kept_encodings(work, plan) + plan.solver().solution_bytes(work, plan);
  return {.least = kept + std::max({lists, deciding, model, report}),
          .shared = fetched_encodings_memory(work, work.largest_train)};
}

}  // namespace

MemoryNeeds::MemoryNeeds(const Workload& work, const Plan& plan)
    : tuning(tuning_memory(work, plan)),
      solving(plan.solver().memory(work, plan)),
      resident_parts_(resident_memory(work)),
      phases_{
          survey_phase(work),
          {"finding centers", {.least = std::max({clustering_memory(work), search_memory(work), axes_memory(work)})}},
          {"tuning", tuning},
          {"the solver", solving},
          {"the figures and the baseline", {.least = scoring_memory(work, plan)}},
          {"the model and the report", finishing_memory(work, plan)}},
      always_shared_(shared_tables(work) + relay_in_use(work)),
      libraries_(work.ranks_per_node * kLibraryBytes),
      available_(work.memory) {
  for (const auto& part : resident_parts_) resident_ += part.bytes;
}

double MemoryNeeds::least() const {
  double most = 0;
  for (const Phase& phase : phases_) most = std::max(most, phase.memory.least);
  return kMargin * (resident_ + most);
}

double MemoryNeeds::least_to_extract() const { return kMargin * (resident_ + phases_[0].memory.least); }

double MemoryNeeds::shared() const {
  double most = 0;
  for (const Phase& phase : phases_) most = std::max(most, phase.memory.shared);
  return always_shared_ + most;
}

double MemoryNeeds::room_for(const Memory& phase) const {
  return std::max(0.0, std::floor((available_ - libraries_ - kMargin * (resident_ + phase.least)) / kCacheMargin) - 1);
}

double MemoryNeeds::peak_in(const Memory& phase) const {
  return libraries_ + kMargin * (resident_ + phase.least) + kCacheMargin * std::min(phase.optional, room_for(phase));
}

const MemoryNeeds::Phase& MemoryNeeds::largest_phase() const {
  return *std::ranges::max_element(phases_, {}, [&](const Phase& phase) { return peak_in(phase.memory); });
}

double MemoryNeeds::peak() const { return peak_in(largest_phase().memory); }

MemoryNeeds::Parts MemoryNeeds::parts() const {
  const auto& [name, phase] = largest_phase();
  Parts parts = resident_parts_;
  parts.push_back({name + ", the largest step", phase.least});
  for (auto& part : parts) part.bytes *= kMargin;
  parts.push_back({"its cache, which shrinks to fit", kCacheMargin * std::min(phase.optional, room_for(phase))});
  parts.push_back({"the libraries, in each rank", libraries_});
  std::erase_if(parts, [](const auto& part) { return part.bytes == 0; });
  std::ranges::stable_sort(parts, std::greater(), &Part::bytes);
  return parts;
}

double checkpoint_disk(const Workload& work, const Plan& plan) {
  return tuning_checkpoint_disk(work, plan) + plan.solver().checkpoint_disk(work, plan);
}

double disk_needed(const Workload& work, const Plan& plan) {
  constexpr double kListedProbabilityBytes = 13;
  const double listed = work.classes <= kMostListedClasses ? kListedProbabilityBytes : 0;
  const double decisions = (2 * kFloatBytes + listed) * work.classes;  // and the baseline's
  const double neighbors = work.looks_for_near_copies ? work.parts * Neighborhood::kSize * sizeof(Neighbor) : 0;
  const double labels = work.options.with_unlabelled() ? kFloatBytes * work.classes : 0;  // cached by predict
  const double images =
      work.described() * (work.shard_bytes_per_image() + labels) + work.images * (neighbors + decisions);
  const double listing = work.inputs * (kStoredCopiesOfStrings * work.path_bytes + kTableBytesPerImage);
  const double headers = kShardHeaderBytes * work.shards();
  const double coefficients = static_cast<double>(work.fit_trains.size()) * plan.solver().solution_bytes(work, plan);
  const double model = model_bytes(work, plan, static_cast<double>(work.options.model_precision)) +
                       (work.options.no_model ? 0 : work.extractors.model);
  return images + listing + headers + coefficients + model;
}

}  // namespace imk
