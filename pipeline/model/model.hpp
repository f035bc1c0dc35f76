#pragma once

#include "pipeline/model/machines.hpp"
#include "pipeline/model/support.hpp"
#include "pipeline/svm/calibration.hpp"

namespace imk {

// The classes that share a center set. Their support is stored once for all of them.
struct ModelPart {
  CenterSet vocabularies;
  KernelTerms terms;
  Machines machines;
  std::vector<Support> support;  // for each feature type
};

// All that prediction needs.
struct Model {
  Options options;
  InputShape shape;
  NetworkFiles network;
  // The names of its feature types, in the order of each part's vocabularies. Empty if it has all that the options
  // make.
  std::vector<std::string> types;
  std::vector<std::string> classes;
  Calibration calibration;
  std::vector<ModelPart> parts;
};

void describe(io::Like<Calibration> auto& record, const auto& member) {
  member("slopes", record.slopes);
  member("offsets", record.offsets);
}

void write_model(const Model& model, const io::Path& path);
// Throws InputError for a damaged model, or one from a later release.
Model read_model(const io::Path& path, const SupportMemory& memory = private_memory);

}  // namespace imk
