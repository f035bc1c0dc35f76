#pragma once

#include <cmath>

#include "pipeline/dataset/dataset.hpp"
#include "pipeline/model/describer.hpp"

namespace imk {

constexpr double kFloatBytes = sizeof(float);

inline std::size_t whole(double count) { return static_cast<std::size_t>(count); }

// The memory for the largest sets or bags. Their size has no bound, and a thread holds a whole one at a time.
class LargestSets {
 public:
  LargestSets() = default;
  // Collective.
  LargestSets(const Job& job, const io::Entries& entries, const Describer& describer, const Options& options);
  // Bytes that this many threads of a node need if they hold the largest sets at once.
  [[nodiscard]] double memory(double threads) const;

 private:
  std::vector<double> bytes_;  // descending
};

// The size of a run's work, and of the job that does it.
struct Workload {
  struct Feature {
    double points = 0, raw_dimension = 0, stored_bytes = 0;  // descriptors per image, and the size of one
    double dimension = 0, centers = 0;                       // of the selection
    double kernel_dimension = 0;                             // less than `dimension` if each center has axes of its own
    bool principal_components = false, whole_image = false;
    bool discriminative = false, is_variant = false;  // `is_variant`: a variant that reads another type's descriptors
    double vectors = 0;                               // in an encoding
  };

  // Collective. Each rank passes its block of the entries.
  Workload(const Job& job, const Options& settings, const Describer& describer, const io::Entries& entries,
           const Dataset& dataset);
  // Scales the workload to this many labelled images, or to this many stored images with the same labels.
  void scale_to(double image_count);
  void scale_archive_to(double image_count);
  // A copy with the measured descriptors per image of each feature type, instead of the upper bounds.
  [[nodiscard]] Workload with_points(const std::vector<double>& points) const;
  // A copy that makes the model and the report, since the plan must not depend on which outputs are wanted.
  [[nodiscard]] Workload with_all_outputs() const;
  [[nodiscard]] double views() const { return static_cast<double>(options.views); }
  // The stored images, and the other views of those that train.
  [[nodiscard]] double described() const { return stored + model_train * (1 - 1 / views()); }
  [[nodiscard]] double encoding_bytes() const;
  [[nodiscard]] double shard_bytes_per_image() const;
  [[nodiscard]] double images_per_shard() const;
  [[nodiscard]] double shards() const;
  [[nodiscard]] double center_sets() const;
  // The descriptors that the largest fit clusters.
  [[nodiscard]] double cluster_sample(const Feature& feature) const;
  [[nodiscard]] double workers_per_node() const { return ranks_per_node * threads; }
  // Bytes that the journals of a node hold before they write.
  [[nodiscard]] double journals() const { return ranks_per_node * journal_bytes(memory, ranks_per_node); }
  [[nodiscard]] double cores() const { return nodes * workers_per_node(); }

  Options options;
  std::vector<Feature> features;
  ExtractorMemory extractors;
  LargestSets largest_sets;
  double images = 0;  // that train or are held out
  double stored = 0;  // images in the shards, with any unlabelled ones
  double inputs = 0;  // that the index lists, including unlabelled and skipped ones
  double classes = 0;
  double largest_train = 0;  // training images of the largest fit; these counts include their views
  double model_train = 0;    // training images of the model, whether or not it is wanted
  double parts = 1;          // per entry, on average: descriptors of a set, or images of a bag
  double survey_bytes = 0;   // on a node, to fit the bases in which cells or sets are stored
  double pooled_dimension = 0;
  double path_bytes = 0;  // of an entry's strings, on average

  std::vector<double> fit_trains;  // training images of each fit
  std::vector<double> fit_tests;
  bool assumes_labels = false;  // the corpus has no classes yet, so the fit is that of a usual first model
  bool sweep = false, looks_for_near_copies = false;

  double nodes = 1, ranks_per_node = 1, threads = 1;
  double memory = 0;                // bytes per node
  double shared_memory = HUGE_VAL;  // the part of `memory` that a node's ranks can share
};

}  // namespace imk
