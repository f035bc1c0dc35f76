#pragma once

#include <deque>

#include "pipeline/commands/run.hpp"
#include "pipeline/outputs/results.hpp"
#include "pipeline/training/mistakes.hpp"

namespace imk {

// The fits of a run, and the outputs that are made of them. Each method is collective, and first does whatever it needs
// and finds missing.
class Fits {
 public:
  explicit Fits(Run& run) : run_(run) {}

  // Before all else. In a sweep, this tries every setting, and each fit takes the best.
  void choose_settings();
  // Takes a step of every fit that is wanted, and keeps its checkpoints for a later job.
  void for_each(const std::function<void(Fit&)>& step);
  // With `model_follows`, a split's one fit keeps its support in memory.
  void evaluate(bool model_follows);
  // Throws InputError if training would discard what seems to be an update.
  void protect_update();
  void train();
  void report();

  Fit& fold(std::size_t number);

 private:
  [[nodiscard]] Fit& final_fit() { return final_ ? *final_ : folds_[0]; }

  Run& run_;
  io::Json sweep_details_;
  std::deque<Fit> folds_;
  std::vector<Mistake> mistakes_;  // of each fold in turn
  Evaluation evaluation_;
  std::optional<Fit> final_;  // none under a split, whose one fold is the model
};

}  // namespace imk
