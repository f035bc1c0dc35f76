#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "pipeline/features/normalization/basis.hpp"
#include "pipeline/features/normalization/normalization.hpp"

namespace cv {
class Mat;
}

namespace imk {

// The local descriptors of one image, concatenated.
struct DescriptorSet {
  std::vector<float> values;
  std::vector<std::int8_t> steps;  // replaces `values` if the descriptors are made as multiples of the type's quantum
  std::vector<float> positions;    // x / width - 1/2 and y / height - 1/2 of each descriptor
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
  std::size_t max_points = 0;  // descriptors per image; 0 if there is no bound
  bool has_positions = true;
  bool whole_image = false;            // has one descriptor per image, and so needs no centers
  bool reducible = false;              // switches to PCA if --components is below the dimension
  std::string mean_of;                 // if set, an image's descriptor is about the mean of that type's descriptors
  std::vector<float> grid;             // the positions of an image's descriptors, if all images have the same ones
  bool compact = false;                // floats are stored in 16 bits, and the positions of a grid not at all
  std::shared_ptr<const Basis> basis;  // if set, descriptors are stored as `dimension` components in this basis
  // Set for a discriminative variant: the index of the type whose descriptors it reads, since it stores none itself.
  std::optional<std::size_t> variant_of;
};

}  // namespace imk
