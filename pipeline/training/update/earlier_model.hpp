#pragma once

#include "pipeline/results/fit_result.hpp"

namespace imk {

// The model of --from, from which an update takes its centers, kernel, cost and calibration. The encodings of the
// support vectors are not loaded.
class EarlierModel {
 public:
  // Throws InputError for a file that is no model.
  explicit EarlierModel(io::Path path);

  // Parses `settings`, with the model's values for the options that determine centers and tuning. Throws InputError if
  // the user `typed` a different value for such an option.
  [[nodiscard]] Options options_for(Settings settings, const Settings& typed) const;
  // Only for the root, which has the run's network. Throws InputError unless the run extracts the model's features.
  void require_same_features(const Options& options, const Describer& describer, const NetworkFiles& network) const;
  // Throws InputError if the describer stores a feature type of the model in another basis.
  void require_same_bases(const Describer& describer) const;

  // Throws InputError if the model has a class that the dataset lacks.
  void require_all_classes(const Dataset& dataset) const;

  [[nodiscard]] const Model& model() const { return model_; }
  [[nodiscard]] io::Key key() const;
  // For each of the dataset's classes, its number in the model, if it has one.
  [[nodiscard]] std::vector<std::optional<std::size_t>> earlier_classes(const Dataset& dataset) const;
  // The model's part for each of the dataset's center sets. Under one-vs-rest, a new class takes the first class's
  // part.
  [[nodiscard]] std::vector<const ModelPart*> parts(const Dataset& dataset) const;
  [[nodiscard]] std::vector<CenterSet> centers(const Workspace& workspace) const;
  [[nodiscard]] Tuning tuning(const Workspace& workspace) const;
  // The model's calibration, for a dataset with the same classes. Empty if the model's threshold was set for other
  // classes than `positive`.
  [[nodiscard]] std::optional<Confidence> confidence(const Dataset& dataset, const Indices& positive) const;

 private:
  [[nodiscard]] double cost() const;

  io::Path path_;
  Model model_;
};

}  // namespace imk
