#pragma once

#include "pipeline/model/model.hpp"
#include "pipeline/stages/fitting/block_source.hpp"
#include "pipeline/stages/fitting/effort.hpp"
#include "pipeline/stages/fitting/grid.hpp"

namespace imk {

struct Tuning {
  std::size_t weighting = 0;  // its number in the grid
  std::vector<double> weights;
  double sigma = 0, cost = 0;
  std::vector<std::vector<double>> distances;  // between matched descriptors, by center set and feature type
  std::vector<double> scores;                  // of each grid point over the inner folds; empty if none was needed
  Calibration calibration;
  std::size_t images = 0;  // that it was made on

  // One for each feature type that has weight.
  [[nodiscard]] KernelTerms terms(std::size_t set) const;
};

void describe(io::Like<Tuning> auto& record, const auto& member) {
  member("weighting", record.weighting);
  member("weights", record.weights);
  member("sigma", record.sigma);
  member("cost", record.cost);
  member("distances", record.distances);
  member("scores", record.scores);
  member("calibration", record.calibration);
  member("images", record.images);
}

// Held-out decision values at every grid point.
class CrossValidation {
 public:
  // Each of `sample` is held out in one of the inner folds, which respect groups. Each of `outside` is judged by SVMs
  // trained on the whole sample.
  CrossValidation(const Workspace& workspace, const Options& options, const Indices& sample, const Indices& outside);

  // Collective. Adds the classes of one center set.
  void add(BlockSource& source, const Indices& classes, const std::vector<double>& distances);
  // Collective. Fills in the best grid point by the inner folds, the scores and the calibration.
  void choose(Tuning& tuning) const;
  // Of the `outside` images.
  [[nodiscard]] Matrix outside_decisions(std::size_t point) const;

 private:
  [[nodiscard]] Matrix rows(std::size_t point, Range range) const;
  [[nodiscard]] const std::vector<double>& weights_at(std::size_t weighting, std::size_t sigma) const;

  const Workspace& workspace_;
  const Options& options_;
  Grid grid_;
  Indices images_;  // the sample, then the outside
  std::size_t sample_size_;
  std::vector<int> labels_;
  std::vector<int> folds_;                            // of the sample
  std::vector<std::vector<double>> learned_weights_;  // for each sigma, on the first center set
  std::vector<Partition> partitions_;
  std::vector<Matrix> decisions_;         // for each grid point
  std::vector<std::string> inseparable_;  // for each grid point, a class that has no hard margin there
};

bool needs_inner_folds(const Options& options, std::size_t features);

// What tuning on at most `sample` images takes: bytes on a node, bytes of checkpoints, and time for one fit.
double tuning_memory(const Workload& work, double sample);
double tuning_checkpoint_disk(const Workload& work, double sample);
void add_tuning_effort(const Workload& work, double sample, const Speeds& speeds, Effort& effort);

[[noreturn]] void refuse_hard_margin(const std::string& class_name);

}  // namespace imk
