#pragma once

#include "io/text/json.hpp"
#include "pipeline/report/figure.hpp"

namespace imk {

// These are from results.json and details.json. The first gives ROC, precision-recall and calibration.
std::vector<Figure> curve_figures(const io::Json& results, const io::Json& details);
Figure coverage_figure(const io::Json& details);
// None where near-copies were not looked for.
std::vector<Figure> similarity_figures(const io::Json& details);

}  // namespace imk
