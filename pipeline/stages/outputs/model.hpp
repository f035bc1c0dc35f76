#pragma once

#include "pipeline/stages/fitting/fit.hpp"

namespace imk {

// The items of the support images for one feature type, end to end.
struct SupportItems {
  std::vector<float> values;
  Indices offsets{0};
};

// The classes that share a center set. Their support is stored once for all of them.
struct ModelPart {
  CenterSet vocabularies;
  KernelTerms terms;
  Machines machines;
  std::vector<SupportItems> support;
};

// All that prediction needs.
struct Model {
  std::string options;  // as TOML
  std::size_t imported_dimension = 0;
  std::vector<std::string> classes;
  Calibration calibration;
  std::vector<ModelPart> parts;
};

// Collective.
void write_model(Fit& fit, const io::Path& path);
// Throws InputError for a damaged model, or one from a later release.
Model read_model(const io::Path& path);

}  // namespace imk
