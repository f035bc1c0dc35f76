#pragma once

#include "pipeline/model/machines.hpp"
#include "pipeline/svm/calibration.hpp"

namespace imk {

// The items of the support images for one feature type, end to end.
struct SupportItems {
  SupportItems() = default;
  explicit SupportItems(const Items& items);
  [[nodiscard]] Items views() const;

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
  Options options;
  std::size_t imported_dimension = 0;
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
Model read_model(const io::Path& path);

}  // namespace imk
