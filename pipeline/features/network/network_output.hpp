#pragma once

#include <span>

#include "pipeline/features/extractor.hpp"
#include "pipeline/features/network/tensor_layout.hpp"

namespace imk {

// Whether an output is free of NaN and of values that no working network gives.
bool are_sound_values(std::span<const float> values);

// Makes descriptors from one output of a network: its cells, their mean, and its class token, if it has these.
class NetworkOutput {
 public:
  NetworkOutput(const std::string& name, const OutputLayout& layout, const ExtractorSettings& settings);

  // The feature types of this output that the settings ask for.
  [[nodiscard]] const std::vector<FeatureType>& types() const { return types_; }
  // Fills a set for each of types(). Throws UnusableImage.
  void describe(std::span<const float> values, std::span<DescriptorSet> out) const;

 private:
  enum class Part { kCells, kMean, kFirstVector };

  void add_cells(std::span<const float> values, const FeatureType& type, DescriptorSet& out) const;
  void add_mean(std::span<const float> values, DescriptorSet& out) const;
  void copy_vector(std::span<const float> values, std::size_t vector, std::span<float> descriptor) const;
  void normalize(std::span<float> descriptor) const;

  std::string name_;
  OutputLayout layout_;
  std::vector<FeatureType> types_;
  std::vector<Part> parts_;  // for each type
};

}  // namespace imk
