#pragma once

#include "pipeline/model/classifier.hpp"

namespace imk {

struct SimilarImage {
  std::size_t image = 0;  // its position among the training images
  std::string_view path;  // the model's own text
  double similarity = 0;
};

// Finds the support images that are most like others, for a model that has their paths. For any thread.
class SimilarImages {
 public:
  explicit SimilarImages(const Classifier& classifier);

  // For each of `images`, at most `count`, best first; none for one that was skipped.
  [[nodiscard]] std::vector<std::vector<SimilarImage>> find(const io::Shard& images, std::size_t count) const;

 private:
  const Classifier& classifier_;
  std::vector<std::vector<float>> self_values_;  // for each part, of the support images that have every term
};

}  // namespace imk
