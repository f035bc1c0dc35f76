#pragma once

#include "pipeline/archive/labeller.hpp"
#include "pipeline/report/counts.hpp"

namespace imk {

struct CountInputs {
  std::vector<std::string> samples;  // for each of this rank's examples, the name of its sample
  std::vector<std::string> audit;    // likewise its label in the audit, or an empty string
  io::Path audit_sheet;              // empty without an audit
  Contents picked;                   // the images that were picked for a purpose, ascending
};

// Collective; the root gets the counts. Throws InputError for an audit that cannot be a random sample.
Counts count_archive(const Archive& archive, Labeller& labeller, const CountInputs& inputs);

}  // namespace imk
