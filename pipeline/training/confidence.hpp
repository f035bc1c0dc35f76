#pragma once

#include "pipeline/evaluation/folds.hpp"
#include "pipeline/model/model.hpp"
#include "pipeline/rows/workspace.hpp"

namespace imk {

struct Confidence {
  Calibration calibration;
  Familiarity familiarity;
  OperatingPoint operating_point;

  static auto fields(auto& self) { return std::tie(self.calibration, self.familiarity, self.operating_point); }
};

void describe(io::Like<Confidence> auto& record, const auto& member) {
  member("calibration", record.calibration);
  member("familiarity", record.familiarity);
  member("operating_point", record.operating_point, io::Since{4});
}

// Decision values of training images, from SVMs, centers, weights, a sigma and a cost that they had no say in.
struct HeldOutValues {
  // The first `random_count` of the new images were drawn at random, and the others for being positive. The fit has
  // `size_ratio` times the training images of the SVMs that judged them.
  void add(const Indices& more, const Matrix& their_values, std::size_t random_count, double size_ratio);
  // For the first rank. It keeps the labels that `rule` gives, and has no threshold yet.
  [[nodiscard]] Confidence confidence(const Dataset& dataset, const Calibration& rule, bool balanced,
                                      const Indices& positive) const;

  Indices images;
  Matrix values;                    // images x classes, on the first rank
  std::vector<double> size_ratios;  // of each image
  double spreading_power = 0;       // as tuning has measured it
  Indices random_rows;              // those that stand for all training images
};

// Whether a fit on `train` images has so many beyond the `tuned` ones that it spares a part of them for calibration.
bool outgrows_tuning(double train, double tuned);
// How many held-out images a new calibration takes, at most.
double calibration_images(double train, double classes);
// Collective. About that many of `train`, ascending, by class and in whole groups. None if one group holds them all.
Indices calibration_part(const Workspace& workspace, Images train, std::uint64_t seed);
// Those of `part` whose units have none of the images that chose the centers. None if that leaves too few.
Indices apart_from(const Contents& choosers, const Dataset& dataset, Indices part);

}  // namespace imk
