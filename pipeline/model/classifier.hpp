#pragma once

#include "pipeline/model/evidence.hpp"
#include "pipeline/model/model.hpp"

namespace imk {

// The slots of the images that were not skipped.
Indices usable_slots(const io::Shard& images);

// Predicts with a model. Thread-safe, and an image's values do not depend on the other images in a call.
class Classifier {
 public:
  // A run that has the model's features can lend its describer, which spares loading the network again.
  explicit Classifier(Model model, const Describer* lent = nullptr);
  Classifier(const Classifier&) = delete;
  Classifier& operator=(const Classifier&) = delete;

  [[nodiscard]] const std::vector<std::string>& classes() const { return model_.classes; }
  [[nodiscard]] const Model& model() const { return model_; }
  [[nodiscard]] const Encoder& encoder(std::size_t part) const { return encoders_[part]; }
  [[nodiscard]] const Describer& describer() const { return describer_; }
  // Differs between models that predict differently.
  [[nodiscard]] const io::Key& key() const { return key_; }

  // Images x classes. `images` is the describer's empty shard with descriptions appended. A skipped image's row is NaN.
  [[nodiscard]] Matrix decision_values(const io::Shard& images) const;
  // The same for pixels, as the describer takes them.
  [[nodiscard]] Matrix decision_values(std::span<const cv::Mat> images) const;
  // A run of one part's support x the images, which that part's encoder must have encoded.
  [[nodiscard]] std::vector<float> kernel_values(std::size_t part, const SupportRange& run,
                                                 const Encoded& images) const;
  // The evidence for each of the classes `wanted`.
  [[nodiscard]] std::vector<Evidence> explain(const StoredImage& image, const Indices& wanted) const;

  // These take one image's decision values.
  [[nodiscard]] std::vector<double> probabilities(std::span<const float> values) const;
  // The `count` likeliest classes, best first.
  [[nodiscard]] Indices ranking(std::span<const float> values, std::size_t count) const;
  [[nodiscard]] std::vector<int> labels(std::span<const float> values) const;
  // Whether the image reaches the threshold of the operating point, which the model must have.
  [[nodiscard]] bool flags(std::span<const float> values) const;

 private:
  // Images x the classes of one part.
  [[nodiscard]] Matrix part_values(std::size_t part, const io::Shard& images, const Indices& slots) const;

  Model model_;
  Describer describer_;
  io::Key key_;
  std::vector<Encoder> encoders_;  // for each part
};

}  // namespace imk
