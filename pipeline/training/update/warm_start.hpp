#pragma once

#include "pipeline/training/update/earlier_model.hpp"

namespace imk {

// For each image, a digest of its bytes and of its labels' names.
std::vector<std::uint64_t> marks_of(const Dataset& dataset, Images images);

// An earlier model's SVMs, as a start for those of a changed set of training images.
class WarmStart {
 public:
  WarmStart(const EarlierModel& earlier, const Workspace& workspace, Images train);

  // Whether the images and their labels are the model's own, so that its SVMs are the solution.
  [[nodiscard]] bool changes_nothing() const { return changes_nothing_; }
  // Of these classes, on those training images that are still there under the same labels. A new class has no support.
  [[nodiscard]] std::vector<Svm> svms(const Indices& classes) const { return pick(svms_, classes); }
  // For the log.
  [[nodiscard]] const std::string& summary() const { return summary_; }

 private:
  std::vector<Svm> svms_;
  bool changes_nothing_ = false;
  std::string summary_ = "the model does not know its training images, so the SVMs are solved afresh";
};

}  // namespace imk
