#pragma once

#include "pipeline/training/update/earlier_model.hpp"

namespace imk {

// For each image, a hash of its bytes and its label names. An update compares these marks to find what changed.
std::vector<std::uint64_t> marks_of(const Dataset& dataset, Images images);

// An earlier model's SVMs, as a start for those of a changed set of training images.
class WarmStart {
 public:
  WarmStart(const EarlierModel& earlier, const Workspace& workspace, Images train);

  // Whether the images and labels are exactly those of the model, so that its SVMs are already the solution.
  [[nodiscard]] bool changes_nothing() const { return changes_nothing_; }
  // The model's SVMs for `classes`, restricted to the images that remain with the same labels. A new class's SVM is
  // empty.
  [[nodiscard]] std::vector<Svm> svms(const Indices& classes) const { return pick(svms_, classes); }
  // For the log.
  [[nodiscard]] const std::string& summary() const { return summary_; }

 private:
  std::vector<Svm> svms_;
  bool changes_nothing_ = false;
  std::string summary_ = "the model does not know its training images, so the SVMs are solved afresh";
};

}  // namespace imk
