#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "pipeline/features/normalization/normalization.hpp"
#include "pipeline/features/normalization/set_basis.hpp"

namespace cv {
class Mat;
}

namespace imk {

// The local descriptors of one image, end to end.
struct DescriptorSet {
  std::vector<float> values;
  std::vector<std::int8_t> steps;  // in their place, where they are made as multiples of their type's quantum
  std::vector<float> positions;    // x / width - 1/2 and y / height - 1/2 of each
  bool no_points = false;          // the detector found nothing, so the one descriptor is at the image's center

  void clear() {
    values.clear();
    steps.clear();
    positions.clear();
    no_points = false;
  }
  // Appends a descriptor of zeros at these fractions of the width and height, to be filled in.
  std::span<float> add(std::size_t dimension, double across, double down) {
    positions.insert(positions.end(), {static_cast<float>(across - 0.5), static_cast<float>(down - 0.5)});
    values.resize(values.size() + dimension);
    return std::span(values).last(dimension);
  }
  std::span<float> add_for_whole_image(std::size_t dimension) { return add(dimension, 0.5, 0.5); }
};

// One kind of descriptor. Each has its own normalization, centers and kernel.
struct FeatureType {
  std::string name;       // in shards and results
  std::string extractor;  // the name that per-feature options go by
  std::size_t dimension = 0;
  Scaling scaling = Scaling::kWhole;
  std::size_t components = 0;  // kept by PCA
  float quantum = 0;           // if positive, a descriptor is stored as multiples of this, a byte each
  std::size_t max_points = 0;  // descriptors an image; 0 if there is no bound
  bool has_positions = true;
  bool whole_image = false;               // one descriptor an image, which needs no centers
  bool reducible = false;                 // scaled by PCA instead, if --components asks for fewer
  std::string mean_of;                    // the type whose descriptors its one is about the mean of; or empty
  std::shared_ptr<const SetBasis> basis;  // in which a set's descriptors are stored, if not as they came
  // A twin has discriminative centers, and no descriptors of its own: it reads those of the type with this number.
  std::optional<std::size_t> twin_of;
};

}  // namespace imk
