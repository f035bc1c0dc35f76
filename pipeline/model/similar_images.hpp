#pragma once

#include "pipeline/model/classifier.hpp"

namespace imk {

struct SimilarImage {
  std::size_t image = 0;  // its position among the training images
  std::string_view path;  // points into the model
  double similarity = 0;
};

// Finds the support images that are most similar to given images. The model must have their paths. Thread-safe.
class SimilarImages {
 public:
  explicit SimilarImages(const Classifier& classifier);

  // For each of `images`, at most `count` support images, best first; none for a skipped image.
  [[nodiscard]] std::vector<std::vector<SimilarImage>> find(const io::Shard& images, std::size_t count) const;

 private:
  const Classifier& classifier_;
  std::vector<std::vector<float>> self_values_;  // K(S, S) for each part's support images that have every term
};

}  // namespace imk
