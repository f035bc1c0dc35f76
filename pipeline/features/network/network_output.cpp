#include "pipeline/features/network/network_output.hpp"

#include <algorithm>
#include <cmath>

namespace imk {
namespace {

constexpr std::size_t kComponents = 128;
constexpr const char* kMeanSuffix = ":mean";
// Far from what a working network gives, and small enough that sums of squares stay finite.
constexpr float kLargestValue = 1e15F;

// Cells have unit length, so their values are about 1 / sqrt(channels). A byte's 127 steps reach 12 times that.
float quantum_for(std::size_t channels) {
  constexpr float kReach = 12, kSteps = 127;
  return std::min(1.0F, kReach / std::sqrt(static_cast<float>(channels))) / kSteps;
}

// The cell that stands at `place` among `count` evenly spaced ones.
std::size_t spaced_cell(const OutputLayout& layout, std::size_t place, std::size_t count) {
  return (2 * place + 1) * layout.cells / (2 * count);
}

std::vector<float> positions_of_cells(const OutputLayout& layout, std::size_t count) {
  const auto middle_of = [](std::size_t part, std::size_t parts) {
    return (static_cast<double>(part) + 0.5) / static_cast<double>(parts);
  };
  const std::size_t columns = layout.rows > 0 ? layout.columns : layout.cells;
  DescriptorSet cells;
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t cell = spaced_cell(layout, i, count);
    cells.add(/*dimension=*/0, middle_of(cell % columns, columns), middle_of(cell / columns, layout.cells / columns));
  }
  return cells.positions;
}

FeatureType type_of_cells(const OutputLayout& layout, const ExtractorSettings& settings) {
  FeatureType type{.dimension = layout.channels,
                   .max_points = std::min(layout.cells, settings.max_points),
                   .has_positions = layout.rows > 0};
  type.grid = positions_of_cells(layout, type.max_points);
  // A byte for each channel is more exact than 4 bits for each component, so it serves wherever it is no larger.
  const std::size_t components = settings.network.cell_components;
  if (components == 0 || 2 * layout.channels <= components) {
    type.scaling = Scaling::kPca;
    type.components = kComponents;
    type.quantum = quantum_for(layout.channels);
    return type;
  }
  type.dimension = std::min(components, layout.channels);
  type.reducible = true;
  type.basis = std::make_shared<Basis>(Basis::stand_in(layout.channels, type.dimension, /*of_cells=*/true));
  return type;
}

}  // namespace

// Counting has no early exit, so the compiler can use vectors.
bool are_sound_values(std::span<const float> values) {
  int unsound = 0;
  for (const float value : values) unsound += std::abs(value) < kLargestValue ? 0 : 1;
  return unsound == 0;
}

NetworkOutput::NetworkOutput(const std::string& name, const OutputLayout& layout, const ExtractorSettings& settings)
    : name_(name), layout_(layout) {
  std::string stem = "network:" + name;
  std::replace(stem.begin(), stem.end(), '/', '_');  // the name becomes an HDF5 group in shards
  const auto offer = [&](Part part, const std::string& suffix, FeatureType type) {
    type.name = stem + suffix;
    type.extractor = "network";
    const bool explains_mean = part == Part::kCells && settings.wants(stem + kMeanSuffix);
    if (!settings.wants(type.name) && !explains_mean) return;
    types_.push_back(std::move(type));
    parts_.push_back(part);
  };
  const FeatureType pooled{.dimension = layout.channels, .max_points = 1, .has_positions = false, .whole_image = true};
  if (layout.cells == 0) {
    offer(Part::kFirstVector, "", pooled);
    return;
  }
  offer(Part::kCells, "", type_of_cells(layout, settings));
  FeatureType mean = pooled;
  mean.mean_of = stem;
  offer(Part::kMean, kMeanSuffix, mean);
  if (layout.leading > 0) offer(Part::kFirstVector, ":class", pooled);
}

void NetworkOutput::describe(std::span<const float> values, std::span<DescriptorSet> out) const {
  if (!are_sound_values(values)) {
    throw UnusableImage("the network's output '" + name_ + "' holds NaN or infinite values for this image");
  }
  for (std::size_t t = 0; t < parts_.size(); ++t) {
    if (parts_[t] == Part::kCells) add_cells(values, types_[t], out[t]);
    if (parts_[t] == Part::kMean) add_mean(values, out[t]);
    if (parts_[t] == Part::kFirstVector) copy_vector(values, 0, out[t].add_for_whole_image(layout_.channels));
  }
}

void NetworkOutput::add_cells(std::span<const float> values, const FeatureType& type, DescriptorSet& out) const {
  const std::size_t channels = layout_.channels;
  out.positions = type.grid;
  out.values.resize(type.max_points * channels);
  for (std::size_t i = 0; i < type.max_points; ++i) {
    const std::size_t cell = spaced_cell(layout_, i, type.max_points);
    copy_vector(values, layout_.leading + cell, std::span(out.values).subspan(i * channels, channels));
  }
}

void NetworkOutput::add_mean(std::span<const float> values, DescriptorSet& out) const {
  const auto mean = out.add_for_whole_image(layout_.channels);
  for (std::size_t cell = 0; cell < layout_.cells; ++cell) {
    for (std::size_t c = 0; c < mean.size(); ++c) mean[c] += values[layout_.place(layout_.leading + cell, c)];
  }
  normalize(mean);
}

void NetworkOutput::copy_vector(std::span<const float> values, std::size_t vector, std::span<float> descriptor) const {
  for (std::size_t c = 0; c < descriptor.size(); ++c) descriptor[c] = values[layout_.place(vector, c)];
  normalize(descriptor);
}

// Scales to unit length. A map's rectified values have long tails, so they first get a signed root, as in RootSIFT.
void NetworkOutput::normalize(std::span<float> descriptor) const {
  if (layout_.is_map) {
    for (float& value : descriptor) value = std::copysign(std::sqrt(std::abs(value)), value);
  }
  const float length = std::sqrt(squared_norm(descriptor));
  if (length == 0) return;
  for (float& value : descriptor) value /= length;
}

}  // namespace imk
