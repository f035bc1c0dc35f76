#pragma once

#include <optional>
#include <string>

#include "pipeline/features/network/engine.hpp"

// What the shapes of a network's input and outputs mean.
namespace imk {

struct ImageLayout {
  std::size_t channels = 0, height = 0, width = 0;
  bool channels_last = false;

  [[nodiscard]] TensorShape shape() const;
};

// Interprets an input as one gray or RGB image, channels first or last. Free dimensions default to 1 x 3 x 224 x 224.
std::optional<ImageLayout> image_layout(const TensorShape& shape);

// An output is a list of vectors: `leading` ones that stand for the whole image, and then its cells, row by row.
struct OutputLayout {
  std::size_t channels = 0;
  std::size_t leading = 0;  // a transformer's class and register tokens, or a plain vector
  std::size_t cells = 0;
  std::size_t rows = 0, columns = 0;  // of the cells; 0 if they form no grid
  bool is_map = false, channels_first = false;

  // The index of a vector's channel in the tensor's values.
  [[nodiscard]] std::size_t place(std::size_t vector, std::size_t channel) const {
    return channels_first ? channel * cells + vector : vector * channels + channel;
  }
};

// Interprets an output as a map (1 x C x H x W, or 1 x H x W x C if only that has the image's proportions), as tokens
// (1 x T x C), or as a vector. With `few_registers`, at most 8 tokens can come before a grid.
std::optional<OutputLayout> output_layout(const TensorShape& shape, const ImageLayout& image,
                                          bool few_registers = false);

// Takes the last rows x columns tokens as the grid, if they are over half of all tokens. Other outputs are unchanged.
OutputLayout on_grid(const OutputLayout& layout, std::size_t rows, std::size_t columns);

// "1x3x?x?".
std::string shape_text(const TensorShape& shape);
// "14x14 cells of 576".
std::string layout_text(const OutputLayout& layout);

}  // namespace imk
