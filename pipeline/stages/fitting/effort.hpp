#pragma once

#include <vector>

// The terms in which tuning and the solvers estimate their time, for 'imk plan'.
namespace imk {

// Seconds that one core takes, measured on a few of the corpus's own images.
struct Speeds {
  double read = 0, extract = 0;  // an image
  double select = 0;             // an image, from its shard to its items for every center set
  double cluster = 0;            // an iteration over the whole sample
  double gram = 0;               // an entry, for every center set
  double multiply = 0;           // a multiply-add of a large product
  std::vector<double> points;    // descriptors an image, for each feature type
};

// What a short calibration cannot measure, from runs on real corpora: libsvm's seconds for each entry of a problem.
constexpr double kSvmSecondsPerEntry = 4e-9;

// Seconds of one core.
struct Effort {
  double extract = 0, cluster = 0, select = 0, gram = 0;
  double class_svm = 0;   // of problems that each use one core
  double spread_svm = 0;  // of work that all cores share
  double serial_svm = 0;  // that every rank spends
};

}  // namespace imk
