#pragma once

#include "io/text/json.hpp"

namespace imk {

// A conclusion from results.json, such as the comparison with the baseline, as a sentence for the summary and the
// report.
struct Finding {
  std::string text;
  bool is_warning = false;
};
std::vector<Finding> findings_in(const io::Json& results);

// "0.948 (0.931 to 0.961)", from the fields NAME and NAME_interval. A dash if they are null.
std::string with_interval(const io::Json& fields, const std::string& name);
// Describes an `operating_point` of results.json.
std::string flagging_sentence(const io::Json& point);

}  // namespace imk
