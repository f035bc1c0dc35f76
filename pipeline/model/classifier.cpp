#include "pipeline/model/classifier.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "io/text/text.hpp"
#include "pipeline/arrays/check.hpp"

namespace imk {

Indices usable_slots(const io::Shard& images) {
  Indices usable = first_indices(images.contents.size());
  std::erase_if(usable, [&](std::size_t slot) { return !images.reasons[slot].empty(); });
  return usable;
}

Classifier::Classifier(Model model, const Describer* lent)
    : model_(std::move(model)),
      describer_(
          lent != nullptr
              ? *lent
              : Describer(model_.options, model_.shape, model_.network, model_.types).with_variants(model_.options)),
      key_(describer_.with_findings(model_.options.method_key())) {
  model_.network = {};
  key_ = key_.with(io::join(model_.classes, "\n"), model_.calibration.slopes, model_.options.model_precision);
  key_ = key_.with(model_.calibration.offsets, model_.calibration.thresholds, model_.familiarity.scores);
  key_ = key_.with(model_.operating_point.threshold, model_.training_images.size());
  for (const ModelPart& part : model_.parts) {
    key_ = key_.with(part.svms.coefficients.values, io::join(part.paths, "\n"));
    encoders_.emplace_back(model_.options, describer_.types(), part.vocabularies, describer_.numbers_of(model_.types));
  }
}

std::vector<float> Classifier::kernel_values(std::size_t part, const SupportRange& run, const Encoded& images) const {
  const ModelPart& stored = model_.parts[part];
  const Encoder& encoder = encoders_[part];
  std::vector<float> values(run.support.size() * images.size());
  for (const KernelTerm& term : run.terms) {
    const GramBlock block{.dimension = encoder.dimension(term.feature),
                          .columns = images.features[term.feature],
                          .sigmas = term.sigmas,
                          .out = values.data(),
                          .row_stride = images.size(),
                          .weight = term.weight};
    stored.support[term.feature].add_kernel_values(encoder.kernel(), run.support, block);
  }
  require_finite(values);
  return values;
}

Matrix Classifier::part_values(std::size_t part, const io::Shard& images, const Indices& slots) const {
  const ModelPart& stored = model_.parts[part];
  EncodedBatch batch(encoders_[part], stored.terms);
  for (const std::size_t slot : slots) batch.add({images, slot});
  const Range classes{0, stored.svms.classes.size()};
  DecisionSums sums(classes.size(), slots.size());
  for (const auto& [support, terms] : stored.ranges()) {
    for (const Range within : runs_of(support.size(), kSupportRun)) {
      const Range run{support.first + within.first, support.first + within.last};
      sums.add_run(stored.svms.coefficients.table(run), {0, run.size()},
                   kernel_values(part, {run, terms}, batch.views));
    }
  }
  for (std::size_t f = 0; f < stored.linear.size(); ++f) {
    sums.add_linear(classes, encoders_[part].dimension(f), batch.views.features[f], [&](const GramBlock& block) {
      stored.linear[f].add_kernel_values(kDotOfSelections, classes, block);
    });
  }
  return sums.values(stored.svms.biases);
}

std::vector<Evidence> Classifier::explain(const StoredImage& image, const Indices& wanted) const {
  std::vector<Evidence> all(wanted.size());
  for (std::size_t p = 0; p < model_.parts.size(); ++p) {
    const ModelPart& part = model_.parts[p];
    const SvmSet& svms = part.svms;
    Indices places, rows;  // among the wanted classes, and among the part's
    for (std::size_t place = 0; place < wanted.size(); ++place) {
      if (!std::binary_search(svms.classes.begin(), svms.classes.end(), wanted[place])) continue;
      places.push_back(place);
      rows.push_back(place_in(svms.classes, wanted[place]));
    }
    if (rows.empty()) continue;

    EvidenceSums sums(encoders_[p], describer_.types(), part.terms, image, rows.size());
    std::vector<float> coefficients(rows.size());
    for (const auto& [support, terms] : part.ranges()) {
      for (std::size_t s = support.first; s < support.last; ++s) {
        for (std::size_t c = 0; c < rows.size(); ++c) coefficients[c] = svms.coefficients.at(rows[c], s);
        if (squared_norm(coefficients) == 0) continue;
        const auto encoding_of = [&](std::size_t f) {
          return part.support[f].encoding_of(s, encoders_[p].dimension(f));
        };
        sums.add(terms, encoding_of, coefficients);
      }
    }
    for (std::size_t f = 0; f < part.linear.size(); ++f) {
      for (std::size_t c = 0; c < rows.size(); ++c) {
        sums.add_linear(f, c, part.linear[f].encoding_of(rows[c], encoders_[p].dimension(f)));
      }
    }
    for (std::size_t c = 0; c < rows.size(); ++c) all[places[c]] = sums.evidence(image, c, svms.biases[rows[c]]);
  }
  return all;
}

Matrix Classifier::decision_values(const io::Shard& images) const {
  const Indices usable = usable_slots(images);
  Matrix of_usable(usable.size(), classes().size());
  for (std::size_t p = 0; p < model_.parts.size(); ++p) {
    place_columns(part_values(p, images, usable), model_.parts[p].svms.classes, of_usable);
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

std::vector<int> Classifier::labels(std::span<const float> values) const {
  IMK_CHECK(values.size() == classes().size());
  return model_.calibration.chosen(values);
}

bool Classifier::flags(std::span<const float> values) const {
  const OperatingPoint& point = model_.operating_point;
  IMK_CHECK(values.size() == classes().size() && point.is_set());
  return point.score_of(model_.calibration, values) >= point.threshold;
}

}  // namespace imk
