#pragma once

#include <map>
#include <span>
#include <vector>

// How many images of each class a sample holds, from the predicted labels of all its images and the true labels of a
// random few. docs/method.md derives the estimate.
namespace imk {

using ClassList = std::vector<int>;  // an image's classes, ascending

// The images of a sample that have the same predicted classes.
struct PredictedGroup {
  double unseen = 0;              // images that nobody has labelled
  double audited = 0, right = 0;  // images of the audit, and those whose prediction is right
  std::map<int, double> audited_in_class;
};

struct SampleTally {
  std::map<ClassList, PredictedGroup> groups;
  std::map<int, double> known;   // images that have a label, from the audit or from elsewhere, by class
  std::map<int, double> missed;  // images of the audit that were wrongly predicted, by their true class

  void add_known(const ClassList& truth, double images);
  void add_audited(const ClassList& predicted, const ClassList& truth, double images);
};

// With a 95% interval.
struct CountEstimate {
  double estimate = 0, low = 0, high = 0;
};

// For each sample, an estimate for each of the `classes`.
std::vector<std::vector<CountEstimate>> corrected_counts(std::span<const SampleTally> samples, std::size_t classes);

// Whether `hits` among `draws` are so many more than the `expected` that chance gives them less than once in 10,000.
bool exceeds_chance(double hits, double expected, double draws);

}  // namespace imk
