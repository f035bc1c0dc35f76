#pragma once

#include <vector>

// The terms in which tuning and the solvers estimate their memory and time.
namespace imk {

// Bytes on a node.
struct Memory {
  double least = 0;
  double optional = 0;  // further memory that is used if it is free
  double shared = 0;    // the part of `least` that must be shared memory
};

// Seconds that one core takes, measured on a few images of the corpus.
struct Speeds {
  double read = 0, extract = 0;  // per image
  double gpu = 0;                // per image, of a rank's GPU instead of a core
  double select = 0;             // per image, from its shard to its encodings for every center set
  double cluster = 0;            // per iteration over the whole sample
  double gram = 0;               // per Gram matrix entry, for every center set
  double multiply = 0;           // per multiply-add of a large matrix product
  std::vector<double> points;    // descriptors per image, for each feature type
};

// Estimates of the number of support vectors among `train` images: of one class, and of all classes together.
double likely_class_support(double train, double classes);
double likely_joint_support(double train, double classes);

// Seconds of one core to train the SVMs of all classes on `train` images.
double libsvm_seconds(double train, double classes, const Speeds& speeds);

// The estimated work of a run, in seconds of one core.
struct Effort {
  double cluster = 0, select = 0, gram = 0;
  double class_svm = 0;     // SVM work in which each class uses one core
  double parallel_svm = 0;  // SVM work that is divided among all cores
  double serial_svm = 0;    // SVM work that every rank repeats
};

}  // namespace imk
