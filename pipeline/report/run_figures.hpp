#pragma once

#include "io/text/json.hpp"
#include "pipeline/report/figure.hpp"
#include "pipeline/report/results_file.hpp"

namespace imk {

// The errors by class and the confusion matrix, from results.json.
std::vector<Figure> class_figures(const Results& results);
// One of the class figures, which the results of every release can fill.
Figure confusion_figure(const Results& stored);
// The diagnostics of the fits, from results.json, details.json and timings.json.
std::vector<Figure> fitting_figures(const io::Json& results, const io::Json& details, const io::Json& timings);

}  // namespace imk
