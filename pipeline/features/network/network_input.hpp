#pragma once

#include "pipeline/features/extractor.hpp"
#include "pipeline/features/network/tensor_layout.hpp"

namespace imk {

// From an image to a network's input: the whole image at the input's size, with each channel normalized.
class NetworkInput {
 public:
  // The mean and deviation are the settings', or else the metadata's, or else ImageNet's.
  NetworkInput(const ImageLayout& layout, const NetworkSettings& settings, const Engine& engine);

  // For any thread. The image is RGB from 0 to 255.
  void fill(const cv::Mat& image, Tensor& out) const;
  // An image of the mean color.
  [[nodiscard]] Tensor gray() const;
  // The same with some noise, so that no two places are alike.
  [[nodiscard]] Tensor noise() const;
  // Of a mean or a deviation that is meant for bytes.
  [[nodiscard]] std::string fault() const;

  [[nodiscard]] const ImageLayout& layout() const { return layout_; }
  [[nodiscard]] double bytes() const { return static_cast<double>(size() * sizeof(float)); }
  // Whether ImageNet's values stand in for the network's own.
  [[nodiscard]] bool is_guessed() const { return guessed_; }
  [[nodiscard]] std::string text() const;

 private:
  [[nodiscard]] std::size_t size() const { return layout_.channels * layout_.height * layout_.width; }

  ImageLayout layout_;
  std::vector<double> mean_, deviation_;  // for each channel
  bool guessed_ = false;
};

// The items of a comma list in a network's metadata.
std::vector<std::string> list_items(const std::string& list);

}  // namespace imk
