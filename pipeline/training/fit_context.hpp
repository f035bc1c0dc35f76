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
  std::optional<std::size_t> fold;  // the fold to hold out; if empty, the fit trains on all images
  std::string name;                 // for the log
  // In an update, the model that supplies the centers, the tuning and the initial SVMs.
  const EarlierModel* earlier = nullptr;
};

// What every step of a fit works from: the task, its images, and the keys of its stored results.
struct FitContext : FitTask {
  // Collective.
  explicit FitContext(const FitTask& task);
  ~FitContext() { job.activity.clear(); }  // so that later log lines do not name this fit

  // The classes whose SVMs use this center set.
  [[nodiscard]] Indices classes_of(std::size_t center_set) const;
  // Collective. Draws the calibration set from `images`, in ascending order. A small fit has no calibration set, unless
  // its solver needs one.
  [[nodiscard]] Indices calibration_set_among(Images images) const;
  // Collective. The other training images.
  [[nodiscard]] Shared<std::size_t> outside_calibration_set() const;
  // Whether the calibration set is large enough to calibrate on, and had no say in tuning.
  [[nodiscard]] bool calibrates_on_its_set() const;
  // Whether calibration holds out the inner folds, and so needs tuning to be repeated without each inner fold.
  [[nodiscard]] bool needs_nested_tuning() const;
  // How many views of each image the inner SVMs of tuning take: as many as the plan's tuning sample has room for.
  [[nodiscard]] std::size_t tuned_views() const;
  [[nodiscard]] io::Key center_key(std::size_t center_set) const;
  [[nodiscard]] io::Key tuning_key() const;

  Job& job;
  Shared<std::size_t> train;
  Shared<std::size_t> train_with_views;  // what the centers and the SVMs learn from
  Images test;
  // Whole units that the search for discriminative centers excludes, and in a large fit tuning too. The final SVMs
  // train on them.
  Indices calibration_set;
  TuningSample tuning_sample;
  Indices positive_classes;
  std::size_t center_sets;  // one, or under one-vs-rest one for each class

  std::optional<WarmStart> warm_start;        // only in an update
  std::optional<Confidence> kept_confidence;  // the earlier model's, if the update changes nothing

  io::Key key_without_labels;        // hashes the training images, their features and the options for centers
  io::Key key_with_labels;           // also hashes the labels and the options for selection
  std::unique_ptr<Journal> journal;  // the checkpoints of unfinished steps

 private:
  // Whether the training images are many more than tuning takes.
  [[nodiscard]] bool is_large() const;
  [[nodiscard]] Indices draw_tuning_sample() const;
};

}  // namespace imk
