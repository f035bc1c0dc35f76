#pragma once

#include "pipeline/features/extractor.hpp"
#include "pipeline/features/network/tensor_layout.hpp"

namespace imk {

// Turns an image into a network's input: it resizes the whole image, and normalizes each channel.
class NetworkInput {
 public:
  // The mean and deviation come from the settings, or else from the network's metadata, or else are ImageNet's.
  NetworkInput(const ImageLayout& layout, const NetworkSettings& settings, const Engine& engine);

  // Thread-safe. The image is RGB from 0 to 255.
  void fill(const cv::Mat& image, Tensor& out) const;
  // An image of the mean color.
  [[nodiscard]] Tensor gray() const;
  // The mean color plus fixed noise, so that no two pixels are alike.
  [[nodiscard]] Tensor noise() const;
  // An error message if the mean or the deviation is meant for pixels from 0 to 255; or empty.
  [[nodiscard]] std::string fault() const;

  [[nodiscard]] const ImageLayout& layout() const { return layout_; }
  [[nodiscard]] double bytes() const { return static_cast<double>(size() * sizeof(float)); }
  // Whether ImageNet's mean or deviation stands in for a missing one.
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
