#include "pipeline/costs/workload.hpp"

#include <algorithm>
#include <numeric>

#include "io/corpus/names.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/features/near_copies/signature.hpp"
#include "pipeline/ingest/basis_fitting.hpp"
#include "pipeline/ingest/extract.hpp"
#include "pipeline/model/feature_settings.hpp"
#include "pipeline/shards/pooled_features.hpp"

namespace imk {
namespace {

constexpr double kShardRowBytes = 32 + kSignatureSize;  // an image's hash, status, offsets and signature
constexpr double kAssumedLabels = 1000, kAssumedClasses = 10;

}  // namespace

// During extraction, a thread holds several copies of a set. During selection, it holds a stored and a normalized one.
LargestSets::LargestSets(const Job& job, const io::Entries& entries, const Describer& describer,
                         const Options& options) {
  constexpr std::size_t kMostThreads = 4096;
  constexpr double kStoredCopies = 3, kPieceBytes = 32 << 20;
  constexpr double kRankingBytes = 32;  // per descriptor, for its distance and its evidence
  double normalized = 0;
  for (const FeatureType& type : describer.types()) {
    const auto points = static_cast<double>(std::max<std::size_t>(type.max_points, 1));
    const auto dimension = static_cast<double>(FeatureSettings(options, type).dimension());
    if (!type.whole_image) normalized = std::max(normalized, points * (kFloatBytes * dimension + kRankingBytes));
  }
  // Images' descriptors are floats until they are stored.
  const double stored = ShardLoad(describer).of_part * (describer.imported_dimension() > 0 ? 1 : kFloatBytes);
  const double part = std::max(kStoredCopies * stored, stored + normalized);
  for (const io::Entry& entry : entries) {
    if (entry.rows == 0) continue;
    const auto parts = static_cast<double>(entry.rows), width = static_cast<double>(describer.imported_dimension());
    double file = 0;
    for (const io::Entry& input : entry.inputs()) {
      const bool is_archived_hdf5 = input.is_set() && input.is_in_archive() && !io::is_npy_name(input.path);
      if (input.is_streamed() || is_archived_hdf5) file += kStoredCopies * static_cast<double>(input.size);
    }
    // Negated, so that mpi::smallest finds the largest.
    bytes_.push_back(-(parts * part + file + std::min(kPieceBytes, kStoredCopies * kFloatBytes * parts * width)));
  }
  bytes_ = mpi::smallest(job.world, std::move(bytes_), kMostThreads);
  for (double& bytes : bytes_) bytes = -bytes;
}

double LargestSets::memory(double threads) const {
  const auto held = std::span(bytes_).first(std::min(bytes_.size(), whole(threads)));
  return std::accumulate(held.begin(), held.end(), 0.0);
}

Workload::Workload(const Job& job, const Options& settings, const Describer& describer, const io::Entries& entries,
                   const Dataset& dataset)
    : options(settings),
      extractors(describer.memory()),
      images(static_cast<double>(dataset.size())),
      inputs(static_cast<double>(dataset.inputs)),
      classes(static_cast<double>(dataset.classes.size())),
      nodes(static_cast<double>(job.world.nodes())),
      ranks_per_node(static_cast<double>(job.world.node_size())),
      threads(static_cast<double>(thread_count())),
      memory(job.memory),
      shared_memory(job.shared_memory) {
  std::size_t count = 0, sizes = 0, letters = 0;
  for (const io::Entry& entry : entries) {
    count += is_stored(entry, dataset, options) ? 1 : 0;
    sizes += is_stored(entry, dataset, options) ? entry.parts() : 0;
    letters += entry.path.size() + entry.file.size() + entry.label.size();
  }
  stored = static_cast<double>(job.world.allreduce_sum(count));
  parts = static_cast<double>(job.world.allreduce_sum(sizes)) / stored;
  assumes_labels = dataset.size() == 0;
  if (assumes_labels) {
    images = std::min(stored, kAssumedLabels);
    classes = kAssumedClasses;
  }
  survey_bytes = basis_fit_memory(job, describer);
  path_bytes = static_cast<double>(job.world.allreduce_sum(letters)) / inputs;
  looks_for_near_copies = options.joins_near_copies && describer.imported_dimension() == 0;
  pooled_dimension = static_cast<double>(imk::pooled_dimension(describer));
  const Describer with_variants = describer.with_variants(options);
  for (const FeatureType& type : with_variants.types()) {
    Feature& feature = features.emplace_back();
    const FeatureSettings chosen(options, type);
    feature.points = type.whole_image ? 1 : parts * static_cast<double>(std::max<std::size_t>(type.max_points, 1));
    feature.raw_dimension = static_cast<double>(type.dimension);
    feature.stored_bytes = type.variant_of ? 0 : descriptor_bytes(type);
    feature.dimension = static_cast<double>(chosen.dimension());
    feature.kernel_dimension = static_cast<double>(chosen.kernel_dimension());
    feature.centers = static_cast<double>(chosen.centers);
    feature.principal_components = chosen.scaling == Scaling::kPca;
    feature.whole_image = type.whole_image;
    feature.discriminative = chosen.discriminative;
    feature.is_variant = type.variant_of.has_value();
    feature.vectors = options.kernel.kind == KernelKind::kMatching ? feature.points : feature.centers;
  }
  for (std::size_t fold = 0; fold < dataset.fold_count(); ++fold) {
    fit_tests.push_back(static_cast<double>(dataset.fold(fold).size()));
    fit_trains.push_back(views() * (images - fit_tests.back()));
  }
  if (assumes_labels || (!options.no_model && dataset.protocol != Protocol::kSplit)) {
    fit_tests.push_back(0);
    fit_trains.push_back(views() * images);
  }
  largest_train = *std::max_element(fit_trains.begin(), fit_trains.end());
  model_train = dataset.protocol == Protocol::kSplit ? largest_train : views() * images;
  largest_sets = LargestSets(job, entries, describer, options);
}

void Workload::scale_to(double image_count) {
  const double factor = image_count / images;
  images = image_count;
  inputs *= factor;
  stored *= factor;
  largest_train *= factor;
  model_train *= factor;
  for (double& train : fit_trains) train *= factor;
  for (double& test : fit_tests) test *= factor;
}

void Workload::scale_archive_to(double image_count) {
  if (image_count < images) return scale_to(images * image_count / stored);
  inputs *= image_count / stored;
  stored = image_count;
}

Workload Workload::with_points(const std::vector<double>& points) const {
  Workload measured = *this;
  for (std::size_t f = 0; f < features.size(); ++f) measured.features[f].points = points[f];
  return measured;
}

Workload Workload::with_all_outputs() const {
  Workload full = *this;
  full.options.no_model = full.options.no_report = false;
  full.largest_train = model_train;
  return full;
}

double Workload::encoding_bytes() const {
  double bytes = 0;
  for (const Feature& feature : features) bytes += kFloatBytes * feature.vectors * (feature.kernel_dimension + 1);
  return bytes;
}

double Workload::images_per_shard() const {
  return static_cast<double>(imk::images_per_shard(whole(stored), shard_bytes_per_image()));
}

double Workload::shards() const {
  return static_cast<double>(shard_count(whole(described()), shard_bytes_per_image()));
}

double Workload::center_sets() const { return static_cast<double>(center_set_count(options, whole(classes))); }

double Workload::cluster_sample(const Feature& feature) const {
  const double all = largest_train * feature.points;
  return options.cluster_sample > 0 ? std::min(static_cast<double>(options.cluster_sample), all) : all;
}

double Workload::shard_bytes_per_image() const {
  double bytes = kShardRowBytes;
  for (const Feature& feature : features) bytes += feature.points * feature.stored_bytes;
  return bytes;
}

}  // namespace imk
