#include "pipeline/stages/planning/workload.hpp"

#include <algorithm>

#include "pipeline/stages/fitting/clustering.hpp"

namespace imk {

Workload::Workload(const Options& settings, const Describer& describer, const io::Entries& entries,
                   const Dataset& dataset)
    : options(settings),
      images(static_cast<double>(entries.size())),
      classes(static_cast<double>(dataset.classes.size())) {
  double mean_size = 0;
  for (const io::Entry& entry : entries) {
    mean_size += static_cast<double>(entry.size) / images;

    path_bytes += static_cast<double>(entry.path.size() + entry.file.size() + entry.label.size()) / images;
  }
  for (const FeatureType& type : describer.types()) {
    Feature& feature = features.emplace_back();
    feature.points = type.imported() ? mean_size : static_cast<double>(options.max_points.of(type.name));
    feature.raw_dimension = static_cast<double>(type.dimension);
    feature.stored_bytes = feature.raw_dimension * (type.quantum > 0 ? 1 : 4) + 8;
    feature.dimension = static_cast<double>(NormalizationOptions(options, type).dimension());
    feature.centers = static_cast<double>(options.centers.of(type.name));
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

double Workload::item_bytes() const {
  double bytes = 0;
  for (const Feature& feature : features) bytes += 4 * feature.vectors * (feature.dimension + 1);
  return bytes;
}

double Workload::shard_bytes_per_image() const {
  double bytes = 32;
  for (const Feature& feature : features) bytes += feature.points * feature.stored_bytes;
  return bytes;
}

}  // namespace imk
