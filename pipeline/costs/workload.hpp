#pragma once

#include <cmath>

#include "pipeline/dataset/dataset.hpp"
#include "pipeline/model/describer.hpp"

namespace imk {

constexpr double kFloatBytes = sizeof(float);

inline std::size_t whole(double count) { return static_cast<std::size_t>(count); }

// Sets and bags have no bound on their size, and a thread works on one whole.
class LargestSets {
 public:
  LargestSets() = default;
  // Collective.
  LargestSets(const Job& job, const io::Entries& entries, const Describer& describer, const Options& options);
  // Bytes, while so many threads of a node hold the largest ones.
  [[nodiscard]] double memory(double threads) const;

 private:
  std::vector<double> bytes_;  // descending
};

// The size of a run's work, and of the job that does it.
struct Workload {
  struct Feature {
    double points = 0, raw_dimension = 0, stored_bytes = 0;  // of a descriptor; `points` is for an image
    double dimension = 0, centers = 0;                       // as the kernel sees them
    bool principal_components = false, whole_image = false;
    bool discriminative = false, twin = false;
    double vectors = 0;  // in an encoding
  };

  // Collective. Each rank gives its own entries.
  Workload(const Job& job, const Options& settings, const Describer& describer, const io::Entries& entries,
           const Dataset& dataset);
  // As if the corpus had this many images.
  void scale_to(double image_count);
  // With the descriptors that images really have, for each feature type, rather than the most.
  [[nodiscard]] Workload with_points(const std::vector<double>& points) const;
  // With every output, since the plan must not depend on which are wanted.
  [[nodiscard]] Workload with_all_outputs() const;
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
  double images = 0;  // that the run uses
  double inputs = 0;  // that its index lists, with the unlabelled and the skipped ones
  double classes = 0;
  double largest_train = 0;   // of any fit
  double model_train = 0;     // of the model, whether or not it is wanted
  double parts = 1;           // of an entry, on average
  double surveyed_width = 0;  // of sets that are reduced
  double pooled_dimension = 0;
  double path_bytes = 0;  // of an entry's strings, on average

  std::vector<double> fit_trains;  // training images of each fit
  std::vector<double> fit_tests;
  bool sweep = false, looks_for_near_copies = false;

  double nodes = 1, ranks_per_node = 1, threads = 1;
  double memory = 0;                // bytes a node
  double shared_memory = HUGE_VAL;  // of those, what its ranks can hold together
};

}  // namespace imk
