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
};

void describe(io::Like<Confidence> auto& record, const auto& member) {
  member("calibration", record.calibration);
  member("familiarity", record.familiarity);
}

// An approximate solver is calibrated on a sample, since more images than this change little of its solution.
constexpr std::size_t kCalibratingImagesPerLandmark = 100;

// Whether a fit on `train` images is too large for a calibration that was made on `calibrated` of them.
bool outgrows_calibration(double train, double calibrated);
// How many held-out images a new calibration takes, at most.
double calibration_images(double train, double classes);
// For the first rank. Its test images are about that many of `train`, by class and in whole groups.
Partition calibration_partition(const Workspace& workspace, const Indices& train, std::uint64_t seed);

}  // namespace imk
