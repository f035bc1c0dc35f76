#pragma once

#include "io/text/json.hpp"
#include "pipeline/report/figure.hpp"
#include "pipeline/report/results_file.hpp"

namespace imk {

// The figures of any run, from its results.json, details.json and timings.json.
std::vector<Figure> class_figures(const Results& results);
std::vector<Figure> fitting_figures(const io::Json& results, const io::Json& details, const io::Json& timings);

// A sample image with its points.
Drawing draw_points(const io::Json& sample);

}  // namespace imk
