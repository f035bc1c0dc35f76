#include "pipeline/stages/data/workload.hpp"

#include <algorithm>

#include "pipeline/model/feature_settings.hpp"
#include "pipeline/stages/data/extract.hpp"

namespace imk {
namespace {

constexpr double kPositionBytes = 2 * kFloatBytes;
constexpr double kShardRowBytes = 32;  // an image's hash, status and offsets

}  // namespace

Workload::Workload(const Options& settings, const Describer& describer, const io::Entries& entries,
                   const Dataset& dataset)
    : options(settings),
      extractors(describer.memory()),
      images(static_cast<double>(entries.size())),
      classes(static_cast<double>(dataset.classes.size())) {
  double mean_size = 0;
  for (const io::Entry& entry : entries) {
    mean_size += static_cast<double>(entry.size) / images;
    path_bytes += static_cast<double>(entry.path.size() + entry.file.size() + entry.label.size()) / images;
  }
  for (const FeatureType& type : describer.types()) {
    Feature& feature = features.emplace_back();
    const FeatureSettings chosen(options, type);
    feature.points = type.max_points == 0 ? mean_size : static_cast<double>(type.max_points);
    feature.raw_dimension = static_cast<double>(type.dimension);
    feature.stored_bytes = feature.raw_dimension * (type.quantum > 0 ? 1 : kFloatBytes) + kPositionBytes;
    feature.dimension = static_cast<double>(chosen.dimension());
    feature.centers = static_cast<double>(chosen.centers);
    feature.principal_components = chosen.scaling == Scaling::kPca;
    feature.vectors = options.kernel.kind == KernelKind::kMatching ? feature.points : feature.centers;
  }
  const auto all = static_cast<double>(dataset.size());
  for (std::size_t fold = 0; fold < dataset.fold_count; ++fold) {
    fit_tests.push_back(static_cast<double>(std::count(dataset.folds.begin(), dataset.folds.end(), fold)));
    fit_trains.push_back(all - fit_tests.back());
  }
  if (!options.no_model && dataset.protocol != Protocol::kSplit) {
    fit_tests.push_back(0);
    fit_trains.push_back(all);
  }
  largest_train = *std::max_element(fit_trains.begin(), fit_trains.end());
}

void Workload::scale_to(double image_count) {
  const double factor = image_count / images;
  images = image_count;
  largest_train *= factor;
  for (double& train : fit_trains) train *= factor;
  for (double& test : fit_tests) test *= factor;
}

Workload Workload::with_points(const std::vector<double>& points) const {
  Workload measured = *this;
  for (std::size_t f = 0; f < features.size(); ++f) measured.features[f].points = points[f];
  return measured;
}

double Workload::item_bytes() const {
  double bytes = 0;
  for (const Feature& feature : features) bytes += kFloatBytes * feature.vectors * (feature.dimension + 1);
  return bytes;
}

double Workload::images_per_shard() const { return static_cast<double>(imk::images_per_shard(whole(images))); }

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
