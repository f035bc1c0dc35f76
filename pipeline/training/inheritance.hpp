#pragma once

#include "pipeline/training/tuning.hpp"

namespace imk {

// An earlier model, from which a fit takes its centers, kernel, cost and calibration. It holds no support.
class Inheritance {
 public:
  // Throws InputError for a file that is no model.
  explicit Inheritance(io::Path path);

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
  // The training images that it had when it was calibrated. A model that does not say had its tuning sample.
  [[nodiscard]] std::size_t calibrated_images(std::size_t tune_sample) const;
  // For each of the dataset's classes, its number in the model, if it has one.
  [[nodiscard]] std::vector<std::optional<std::size_t>> earlier_classes(const Dataset& dataset) const;
  // For each of the dataset's center sets. Where each class has its own, a new class takes the first one's.
  [[nodiscard]] std::vector<const ModelPart*> parts(const Dataset& dataset) const;
  [[nodiscard]] std::vector<CenterSet> centers(const Workspace& workspace) const;
  [[nodiscard]] Tuning tuning(const Workspace& workspace) const;

 private:
  [[nodiscard]] double cost() const;

  io::Path path_;
  Model model_;
};

}  // namespace imk
