#pragma once

#include "io/text/json.hpp"
#include "pipeline/report/figure.hpp"

namespace imk {

// The ROC, precision-recall and calibration figures, from results.json and details.json.
std::vector<Figure> curve_figures(const io::Json& results, const io::Json& details);
Figure coverage_figure(const io::Json& details);
// Accuracy against similarity to the nearest training image. Empty if the run did not search for near-copies.
std::vector<Figure> similarity_figures(const io::Json& details);

}  // namespace imk
