#pragma once

#include "pipeline/runtime/stored_record.hpp"
#include "pipeline/training/solvers/solver.hpp"
#include "pipeline/training/tuning/inner_folds.hpp"
#include "pipeline/training/update/warm_start.hpp"

namespace imk {

struct FitTask {
  const Workspace& workspace;
  const Options& options;
  const Plan& plan;
  std::optional<std::size_t> fold;  // to hold out; without one, the fit trains on all images
  std::string name;                 // for the log
  // The model that the fit updates. It gives the centers, the tuning, and the SVMs to start from.
  const EarlierModel* earlier = nullptr;
};

// What every step of a fit works from: the task, its images, and the keys of its stored results.
struct FitContext : FitTask {
  // Collective.
  explicit FitContext(const FitTask& task);
  ~FitContext() { job.activity.clear(); }

  [[nodiscard]] Indices classes_of(std::size_t center_set) const;
  // Collective. The part of `images` that is set aside for validation, ascending. A small fit has none, unless its
  // solver needs one.
  [[nodiscard]] Indices validation_among(Images images) const;
  // The validation images that tuning has not seen. None if they are too few to calibrate on.
  [[nodiscard]] Indices untuned_validation() const;
  // Whether calibration must judge inner folds, and so needs a tuning that has not seen each of them.
  [[nodiscard]] bool needs_nested_tuning() const;
  [[nodiscard]] io::Key center_key(std::size_t center_set) const;
  [[nodiscard]] io::Key tuning_key() const;

  Job& job;
  Shared<std::size_t> train;
  Images test;
  TuningSample tuning_sample;
  // Training images whose labels have no say in discriminative centers. The final SVMs do train on them.
  Indices validation;
  Indices positive_classes;
  std::size_t center_sets;  // one, or under one-vs-rest one for each class

  std::optional<WarmStart> warm_start;        // of an update
  std::optional<Confidence> kept_confidence;  // the earlier model's, if the update changes nothing

  io::Key unlabelled_key;  // of the training images, their features and the options for centers
  io::Key labelled_key;    // of all that, the labels and the options for selection
  std::unique_ptr<Journal> journal;
};

// The fewest held-out images on which probabilities and familiarity are fitted, where the fit has so many.
constexpr std::size_t kLeastCalibrationImages = 500;

}  // namespace imk
