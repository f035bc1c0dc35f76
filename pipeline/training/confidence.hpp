#pragma once

#include "pipeline/evaluation/folds.hpp"
#include "pipeline/model/model.hpp"
#include "pipeline/rows/workspace.hpp"

// Decision values grow with the training images. So where tuning saw only a sample, its inner folds cannot say how
// sure the whole fit may be, and that is measured on SVMs that lack only a small part of the images.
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

// Whether a fit on `train` images is too large for a calibration that was made on `calibrated` of them.
bool outgrows_calibration(double train, double calibrated);
// How many held-out images a new calibration takes, at most.
double calibration_images(double train, double classes);
// Collective. About that many of `train`, ascending, by class and in whole groups. None if one group holds them all.
Indices calibration_part(const Workspace& workspace, Images train, std::uint64_t seed);
// Those of `part` whose units have none of the images that chose the centers. None if that leaves too few.
Indices apart_from(const Contents& choosers, const Dataset& dataset, Indices part);

}  // namespace imk
