#pragma once

#include "pipeline/stages/planning/workload.hpp"

namespace imk {

// Seconds that one core takes, measured on a few of the corpus's own images.
struct Speeds {
  double read = 0, extract = 0, select = 0;  // an image
  double cluster = 0;                        // an iteration over the whole sample
  double gram = 0;                           // an entry
  double multiply = 0;                       // a multiply-add of a large product
  std::vector<double> points;                // descriptors an image, for each feature type
};

Speeds measure_speeds(const Workload& work, const Describer& describer, const io::Entries& entries,
                      const Dataset& dataset);

}  // namespace imk
