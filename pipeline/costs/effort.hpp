#pragma once

#include <vector>

// The terms in which tuning and the solvers estimate their memory and time.
namespace imk {

// Bytes on a node.
struct Memory {
  double least = 0;
  double optional = 0;  // more that is used where it is free
  double shared = 0;    // the part of the least that the node's ranks hold together
};

// Seconds that one core takes, measured on a few of the corpus's own images.
struct Speeds {
  double read = 0, extract = 0;  // an image
  double select = 0;             // an image, from its shard to its encodings for every center set
  double cluster = 0;            // an iteration over the whole sample
  double gram = 0;               // an entry, for every center set
  double multiply = 0;           // a multiply-add of a large product
  std::vector<double> points;    // descriptors an image, for each feature type
};

// A guess at the support vectors among `train` images: of one class, and of all classes together.
double likely_class_support(double train, double classes);
double likely_joint_support(double train, double classes);

// For the SVMs of all classes on `train` images.
double libsvm_seconds(double train, double classes, const Speeds& speeds);

// Seconds of one core.
struct Effort {
  double cluster = 0, select = 0, gram = 0;
  double class_svm = 0;   // of problems that each use one core
  double spread_svm = 0;  // of work that all cores share
  double serial_svm = 0;  // that every rank spends
};

}  // namespace imk
