#pragma once

#include <map>
#include <string>
#include <vector>

#include "io/corpus/corpus.hpp"
#include "io/hash.hpp"
#include "io/image/reading.hpp"
#include "pipeline/features/extractor.hpp"
#include "pipeline/kernels/gram.hpp"

namespace imk {

// Option values as text, by name without the dashes.
using Settings = std::map<std::string, std::string>;

// The first stage whose stored results an option makes stale. Later stages follow, since their keys build on its key.
enum class Stage {
  kIndex,
  kDataset,  // chooses the images and folds, which later keys hash directly
  kExtract,
  kCluster,
  kSelect,
  kTune,
  kSolve,
  kJob,  // changes no stored result
};

enum class CentersFrom { kPooled, kOneVsRest, kUniform, kDiscriminative };

// In --also-discriminative, this name stands for the user's descriptor sets.
constexpr const char* kImported = "imported";
// In per-feature options, this name stands for all feature types with discriminative centers.
constexpr const char* kDiscriminative = "discriminative";

// An option whose value can differ between features, written as "256" or "256:dense-sift=512".
template <class T>
struct PerFeature {
  T usual{};
  std::map<std::string, T, std::less<>> special;

  [[nodiscard]] T of(std::string_view feature, bool discriminative = false) const {
    const auto found = special.find(discriminative && special.contains(kDiscriminative) ? kDiscriminative : feature);
    return found == special.end() ? usual : found->second;
  }
};

// Parsed options. Their names, defaults and meanings are in table.cpp. "auto" and "all" are 0.
struct Options {
  Settings settings;

  io::CorpusSource corpus;  // without its paths
  std::size_t limit = 0, min_class_size = 0, folds = 0, seed = 0;
  double max_skipped = 0;
  bool joins_near_copies = false;

  std::vector<std::string> features;
  PerFeature<std::size_t> max_points;
  io::ImageReading reading;  // without the fields that depend on the features and the corpus
  std::string network_file;
  NetworkSettings network;
  bool compact_descriptors = false;
  std::size_t set_components = 0;
  bool set_mean = false;

  PerFeature<std::size_t> components, centers, neighbors, center_components;
  PerFeature<double> position_weight, whitening, fuzzifier;
  CentersFrom centers_from = CentersFrom::kPooled;
  std::vector<std::string> also_discriminative;
  std::size_t cluster_sample = 0, cluster_iterations = 0;
  std::size_t views = 1;  // of each training image, including the image as it is

  Kernel kernel;
  std::vector<double> sigmas, costs;  // ascending
  double rare_cost = 0, fixed_weight = 0;
  bool balance = false, tunes_by_loss = false;
  std::string solver;  // empty for auto. The table of solvers checks it.
  std::size_t landmarks = 0, tune_sample = 0;
  std::string positive;  // the classes to flag, as they were typed
  double sensitivity = 0;

  std::size_t threads = 0;
  double memory = 0, checkpoint_seconds = 0;
  std::size_t model_precision = 0;  // bits
  bool keep_paths = false, no_model = false, no_report = false;

  [[nodiscard]] bool uses_network() const;
  [[nodiscard]] bool chooses_by_loss() const { return tunes_by_loss && !balance; }
  [[nodiscard]] bool several_labels() const { return corpus.columns.several_labels; }
  [[nodiscard]] bool with_unlabelled() const { return corpus.columns.with_unlabelled; }
  // Whether a run hashes and extracts this entry.
  [[nodiscard]] bool reads(const io::Entry& entry) const {
    return entry.problem.empty() && (with_unlabelled() || !entry.label.empty());
  }
  // A hash of one stage's options, and of the revision of its algorithm. The network's path is not included.
  [[nodiscard]] io::Key key(Stage stage) const;
  // A hash of every option that affects how images are classified.
  [[nodiscard]] io::Key method_key() const;
};

// How many center sets a fit has: one, or one for each class.
std::size_t center_set_count(const Options& options, std::size_t classes);
// The features in use that get a discriminative variant from --also-discriminative. Empty under the Matching kernel,
// and with one-vs-rest or discriminative centers.
std::vector<std::string> features_with_variants(const Options& options);
// Whether a fit searches for discriminative centers, for any feature type.
bool searches_centers(const Options& options);

// Throws InputError for a bad value or a combination that cannot work.
Options parse_options(const Settings& settings);

// One Options for each combination of a sweep's lists. The Matching kernel has no centers, so it is not repeated for
// the options of centers.
std::vector<Options> expand_sweep(const Settings& settings);
// The options for extracting a sweep's features: the first setting, with the features of all settings.
Options with_all_features(const std::vector<Options>& settings);

}  // namespace imk
