#pragma once

#include "pipeline/stages/fitting/inheritance.hpp"

namespace imk {

// For each image, a digest of its bytes and of its labels' names.
std::vector<std::uint64_t> marks_of(const Dataset& dataset, const Indices& images);

// The SVMs of a changed set of training images, from an earlier model's.
//
// An image outside the margin has no say in an SVM. So after a small change, a class is solved on its old support and
// on those fresh images that come near its margin. That leaves out the old images which the change has moved inside
// it, so once the changes have added up, the plan's solver sees all images again. It also takes every new class.
class Update {
 public:
  Update(const Inheritance& earlier, const Workspace& workspace, const Indices& train, const Plan& plan);

  // Collective, and for the first rank: those of one center set.
  [[nodiscard]] Machines solve(BlockSource& source, const SvmProblem& problem) const;
  // For the new model's lineage.
  [[nodiscard]] std::size_t unchecked() const { return partial_ ? unchecked_ : 0; }
  [[nodiscard]] bool is_partial() const { return partial_; }
  // The fewest images that the earlier model's calibration can have been made on.
  [[nodiscard]] std::size_t calibrated_images() const { return calibrated_images_; }
  // For the log.
  [[nodiscard]] std::string summary() const;

 private:
  // One class's old SVM, on the present training images.
  struct Kept {
    Svm svm;
    bool whole = true;  // all of its support is still there, under the same labels
  };

  [[nodiscard]] bool saves_work() const;
  // For each of these classes, the fresh images that it has to see; none if they leave it as it is.
  [[nodiscard]] std::vector<Indices> newcomers(BlockSource& source, const SvmProblem& problem,
                                               const Indices& classes) const;

  std::vector<std::optional<Kept>> kept_;  // for each class; none for a new one
  Indices fresh_;                          // positions of the training images that the model has not seen so
  std::size_t images_ = 0, gone_ = 0, unchecked_ = 0, calibrated_images_ = 0;
  bool compared_ = false, partial_ = false;
};

}  // namespace imk
