#include "pipeline/model/evidence.hpp"

#include <cmath>
#include <numeric>

#include "pipeline/model/machines.hpp"

namespace imk {

double Evidence::of_points() const { return std::accumulate(shares.begin(), shares.end(), 0.0); }

EvidenceSums::EvidenceSums(const Encoder& encoder, const std::vector<FeatureType>& types, const KernelTerms& terms,
                           const StoredImage& image, std::size_t classes) {
  EncodedBatch own(encoder, terms);
  own.add(image);
  for (const KernelTerm& given : terms) {
    const std::size_t f = given.feature;
    terms_.push_back(
        {.feature = f,
         .weight = given.weight,
         .pooled = types[f].whole_image || !types[f].has_positions,
         .parts = {encoder.kernel(), given.sigmas[0], encoder.dimension(f), own.views.features[f][0]},
         .linear_parts = {kDotOfSelections, given.sigmas[0], encoder.dimension(f), own.views.features[f][0]},
         .sources = encoder.sources(image, f)});
    Term& term = terms_.back();
    image.copy_rows(f, term.descriptors);
    term.sums.assign(classes, std::vector<double>(term.parts.size()));
  }
}

void EvidenceSums::add_linear(std::size_t term, std::size_t which, Item weights) {
  std::vector<double>& sums = terms_[term].sums[which];
  std::ranges::transform(sums, terms_[term].linear_parts.against(weights), sums.begin(), std::plus<>());
}

double EvidenceSums::add(const KernelTerms& terms, const std::function<Item(std::size_t)>& item_of,
                         std::span<const float> coefficients) {
  double value = 0;
  for (const KernelTerm& given : terms) {
    Term& term = *std::ranges::find(terms_, given.feature, &Term::feature);
    const auto parts = term.parts.against(item_of(term.feature));
    value += term.weight * std::accumulate(parts.begin(), parts.end(), 0.0);
    for (std::size_t c = 0; c < coefficients.size(); ++c) {
      const double factor = term.weight * coefficients[c];
      if (factor == 0) continue;
      for (std::size_t v = 0; v < parts.size(); ++v) term.sums[c][v] += factor * parts[v];
    }
  }
  return value;
}

Evidence EvidenceSums::evidence(std::size_t which, double bias) const {
  Evidence evidence{.bias = bias};
  for (const Term& term : terms_) {
    const std::vector<double>& sums = term.sums[which];
    if (term.pooled) {
      evidence.pooled += std::accumulate(sums.begin(), sums.end(), 0.0);
      continue;
    }
    const std::size_t points = term.descriptors.rows, neighbors = term.sources.size() / sums.size();
    std::vector<double> shares(points);
    for (std::size_t i = 0; i < term.sources.size(); ++i) {
      shares[term.sources[i]] += sums[i / neighbors] / static_cast<double>(neighbors);
    }
    for (std::size_t point = 0; point < points; ++point) {
      const auto position = term.descriptors.row(point).last(2);
      evidence.across.push_back(position[0] + 0.5F);
      evidence.down.push_back(position[1] + 0.5F);
      evidence.shares.push_back(static_cast<float>(shares[point]));
      evidence.spacings.push_back(1 / std::sqrt(static_cast<float>(points)));
    }
  }
  return evidence;
}

}  // namespace imk
