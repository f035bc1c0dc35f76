#pragma once
#include "pipeline/results/fit_result.hpp"

namespace imk {

// An earlier model, from which a fit takes its centers, kernel, cost and rule for labels. It holds no support.
class EarlierModel {
 public:
  // Throws InputError for a file that is no model.
  explicit EarlierModel(io::Path path);

  // The run's settings, with the model's in the place of those that its centers and tuning stand for. Throws InputError
  // if one of those is among `typed`, with another value.
  [[nodiscard]] Options options_for(Settings settings, const Settings& typed) const;
  // For the first rank, which has the run's network. Throws InputError unless the run describes images as the model
  // did.
  void require_same_features(const Options& options, const Describer& describer, const NetworkFiles& network) const;

  // Throws InputError if the model has a class that the dataset lacks.
  void require_all_classes(const Dataset& dataset) const;

  [[nodiscard]] const Model& model() const { return model_; }
  [[nodiscard]] io::Key key() const;
  // For each of the dataset's classes, its number in the model, if it has one.
  [[nodiscard]] std::vector<std::optional<std::size_t>> earlier_classes(const Dataset& dataset) const;
  // For each of the dataset's center sets. Where each class has its own, a new class takes the first one's.
  [[nodiscard]] std::vector<const ModelPart*> parts(const Dataset& dataset) const;
  [[nodiscard]] std::vector<CenterSet> centers(const Workspace& workspace) const;
  [[nodiscard]] Tuning tuning(const Workspace& workspace) const;
  // For a dataset of the model's own classes. None if its threshold is not for these `positive` ones.
  [[nodiscard]] std::optional<Confidence> confidence(const Dataset& dataset, const Indices& positive) const;

 private:
  [[nodiscard]] double cost() const;

  io::Path path_;
  Model model_;
};

}  // namespace imk
