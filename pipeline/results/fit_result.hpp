#pragma once

#include "pipeline/model/evidence.hpp"
#include "pipeline/model/model.hpp"
#include "pipeline/results/tuning.hpp"
#include "pipeline/runtime/distributed_matrix.hpp"
#include "pipeline/shards/workspace.hpp"

// What a fit returns. These are plain records: reading one computes nothing and involves no other rank.
namespace imk {

struct SolverSummary {
  std::string name;
  bool exact = true;
  std::size_t landmarks = 0;
};

struct SvmSummary {
  double cost = 0;         // the final C, which nystrom may have changed from the tuned C
  bool converged = true;   // no SVM stopped at its limit of steps
  Indices support_counts;  // for each class

  static auto fields(auto& self) { return std::tie(self.cost, self.converged, self.support_counts); }
};

// Converts decision values into probabilities, familiarity and the flag of --positive.
struct Confidence {
  Calibration calibration;
  Familiarity familiarity;
  OperatingPoint operating_point;

  static auto fields(auto& self) { return std::tie(self.calibration, self.familiarity, self.operating_point); }
};

constexpr std::size_t kWorstMistakes = 12, kSurestExamples = 6;

// A misclassified test image, with its evidence. For sets and bags, a few correct images are explained too.
struct ExplainedImage {
  std::size_t row = 0;  // among the fit's test images
  double label_probability = 0;
  Indices classes;                           // the missed class, if any, and then the wrongly predicted class, if any
  std::vector<Evidence> evidence;            // for each of `classes`
  std::size_t similar = 0;                   // the most similar support image, among the fit's training images
  double similarity = -HUGE_VAL;             // keeps this value if the SVMs have no support
  bool is_right = false;                     // if set, `classes` holds the image's true class
  std::size_t image = 0, similar_image = 0;  // `row` and `similar` as numbers in the dataset

  static auto fields(auto& self) {
    return std::tie(self.row, self.label_probability, self.classes, self.evidence, self.similar, self.similarity,
                    self.is_right);
  }
};

// Tuning's score of exact SVMs, beside the score of the approximate solver on the same inner folds.
struct Approximation {
  std::size_t images = 0, landmarks = 0;
  double exact = 0, approximate = 0;
};

// The Gram matrix of some images under the fit's kernel. Only the root has the values.
struct ImageGram {
  Indices images;
  Matrix values;
};

struct FitResult {
  const Workspace& workspace;
  const Options& options;
  std::optional<std::size_t> fold;  // the fold that was held out
  Images test;                      // the images of that fold
  SolverSummary solver;

  std::vector<CenterSet> centers;  // one set, or one for each class
  Tuning tuning;
  SvmSummary svms;
  Confidence confidence;

  // The members below are empty unless they were asked for.
  DistributedMatrix decisions, baseline;  // test images x classes: the SVMs' decision values, and the baseline's logits
  std::vector<ExplainedImage> mistakes;
  ImageGram gram;
  std::optional<Approximation> approximation;  // on the root
  Model model;                                 // on the root, without its network

  [[nodiscard]] std::size_t train_size() const { return workspace.dataset.size() - test.size(); }
};

// The fits of a run's folds, in order.
using Folds = std::span<const FitResult>;

}  // namespace imk
