#include "pipeline/model/classifier.hpp"

#include <algorithm>
#include <cmath>

#include "io/text.hpp"
#include "pipeline/arrays/check.hpp"

namespace imk {

Classifier::Classifier(Model model)
    : model_(std::move(model)),
      describer_(model_.options, model_.imported_dimension),
      key_(model_.options.method_key().with(io::join(model_.classes, "\n"), model_.calibration.slopes)) {
  for (const ModelPart& part : model_.parts) {
    key_ = key_.with(part.machines.coefficients.values);
    encoders_.emplace_back(model_.options, describer_.types(), part.vocabularies);
    Encoded& support = supports_.emplace_back();
    for (const SupportItems& stored : part.support) support.features.push_back(stored.views());
  }
}

Matrix Classifier::decision_values(const io::Shard& images) const {
  Indices usable = first_indices(images.contents.size());
  std::erase_if(usable, [&](std::size_t slot) { return !images.reasons[slot].empty(); });
  Matrix of_usable(usable.size(), classes().size());
  for (std::size_t p = 0; p < model_.parts.size(); ++p) {
    EncodedBatch batch(encoders_[p]);
    for (const std::size_t slot : usable) batch.add({images, slot});
    const ModelPart& part = model_.parts[p];
    const Matrix values = imk::decision_values(encoders_[p], part.terms, part.machines, supports_[p], batch.views);
    place_columns(values, part.machines.classes, of_usable);
  }

  Matrix all(images.contents.size(), classes().size());
  std::fill(all.values.begin(), all.values.end(), NAN);
  for (std::size_t r = 0; r < usable.size(); ++r) std::copy_n(of_usable.at(r), all.columns, all.at(usable[r]));
  return all;
}

Matrix Classifier::decision_values(std::span<const cv::Mat> images) const {
  io::Shard shard = describer_.empty_shard();
  Description description;
  for (const cv::Mat& image : images) {
    describer_.describe_pixels(image, description);
    append_image(shard, /*content=*/0, description);
  }
  return decision_values(shard);
}

std::vector<double> Classifier::probabilities(std::span<const float> values) const {
  IMK_CHECK(values.size() == classes().size());
  return model_.calibration.probabilities(values);
}

Indices Classifier::ranking(std::span<const float> values, std::size_t count) const {
  IMK_CHECK(values.size() == classes().size());
  return model_.calibration.ranking(values, count);
}

}  // namespace imk
