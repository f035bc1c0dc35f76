#include "pipeline/model/classifier.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "io/text.hpp"
#include "pipeline/arrays/check.hpp"

namespace imk {

Classifier::Classifier(Model model)
    : model_(std::move(model)),
      describer_(model_.options, model_.shape, std::exchange(model_.network, {}), model_.types),
      key_(describer_.with_findings(model_.options.method_key())) {
  key_ = key_.with(io::join(model_.classes, "\n"), model_.calibration.slopes, model_.options.model_precision);
  for (const ModelPart& part : model_.parts) {
    key_ = key_.with(part.machines.coefficients.values);
    encoders_.emplace_back(model_.options, describer_.types(), part.vocabularies);
  }
}

Matrix Classifier::part_values(std::size_t part, const io::Shard& images, const Indices& slots) const {
  const ModelPart& own = model_.parts[part];
  const Encoder& encoder = encoders_[part];
  EncodedBatch batch(encoder, own.terms);
  for (const std::size_t slot : slots) batch.add({images, slot});
  return imk::decision_values(own.machines, slots.size(), [&](Range run) {
    std::vector<float> values(run.size() * slots.size());
    for (const KernelTerm& term : own.terms) {
      const GramBlock block{.dimension = encoder.dimension(term.feature),
                            .columns = batch.views.features[term.feature],
                            .sigmas = term.sigmas,
                            .out = values.data(),
                            .row_stride = slots.size(),
                            .weight = term.weight};
      own.support[term.feature].add_kernel_values(encoder.kernel(), run, block);
    }
    require_finite(values);
    return values;
  });
}

Matrix Classifier::decision_values(const io::Shard& images) const {
  Indices usable = first_indices(images.contents.size());
  std::erase_if(usable, [&](std::size_t slot) { return !images.reasons[slot].empty(); });
  Matrix of_usable(usable.size(), classes().size());
  for (std::size_t p = 0; p < model_.parts.size(); ++p) {
    place_columns(part_values(p, images, usable), model_.parts[p].machines.classes, of_usable);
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
