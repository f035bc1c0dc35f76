#include "pipeline/model/evidence.hpp"

#include <cmath>
#include <numeric>

#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/model/machines.hpp"

namespace imk {
namespace {

double sum_of(std::span<const double> values) { return std::accumulate(values.begin(), values.end(), 0.0); }

// The type whose points can show the evidence of this one.
std::optional<std::size_t> type_with_places(const std::vector<FeatureType>& types, std::size_t own) {
  const std::string& name = types[own].mean_of.empty() ? types[own].name : types[own].mean_of;
  const auto type = std::ranges::find(types, name, &FeatureType::name);
  if (type == types.end() || !type->has_positions) return std::nullopt;
  return type - types.begin();
}

// Scaled so that their mean has unit length, and then treated like such a mean.
Matrix as_parts_of_mean(Matrix cells, const Vocabulary& of_mean) {
  std::vector<float> mean(cells.columns - 2);
  for (std::size_t cell = 0; cell < cells.rows; ++cell) {
    for (std::size_t k = 0; k < mean.size(); ++k) mean[k] += cells.at(cell)[k] / static_cast<float>(cells.rows);
  }
  if (const float length = std::sqrt(squared_norm(mean)); length > 0) {
    for (float& value : cells.values) value /= length;
  }
  Matrix parts;
  of_mean.normalization.apply(cells, parts);
  scale_columns(parts, of_mean.gains);
  return parts;
}

}  // namespace

double Evidence::of_points() const { return std::accumulate(shares.begin(), shares.end(), 0.0); }

bool Evidence::has_place() const {
  return std::ranges::any_of(shares, [](float share) { return share != 0; });
}

EvidenceSums::EvidenceSums(const Encoder& encoder, const std::vector<FeatureType>& types, const KernelTerms& terms,
                           const StoredImage& image, std::size_t classes) {
  EncodedBatch own(encoder, terms);
  own.add(image);
  for (const KernelTerm& given : terms) {
    const std::size_t f = given.feature;
    terms_.push_back(
        {.feature = f,
         .weight = given.weight,
         .parts = {encoder.kernel(), given.sigmas[0], encoder.dimension(f), own.views.features[f][0]},
         .linear_parts = {kDotOfSelections, given.sigmas[0], encoder.dimension(f), own.views.features[f][0]},
         .placed_on = type_with_places(types, encoder.stored_type_of(f))});
    Term& term = terms_.back();
    term.sums.assign(classes, std::vector<double>(term.parts.size()));
    if (!term.placed_on) continue;
    Matrix& points = points_[*term.placed_on];
    image.copy_rows(*term.placed_on, points);
    if (term.placed_on == encoder.stored_type_of(f)) {
      term.sources = encoder.sources(image, f);
    } else {
      term.cells = as_parts_of_mean(points, encoder.vocabularies()[f]);
      term.slopes.assign(classes, std::vector<double>(term.cells.columns));
    }
  }
}

double EvidenceSums::Term::add(KernelParts& kernel, Item other, std::span<const double> factors) {
  const double slope = slopes.empty() ? 0 : kernel.slope_against(other);
  const auto values = kernel.against(other);
  for (std::size_t c = 0; c < factors.size(); ++c) {
    if (factors[c] == 0) continue;
    for (std::size_t v = 0; v < values.size(); ++v) sums[c][v] += factors[c] * values[v];
    for (std::size_t k = 0; k < cells.columns; ++k) slopes[c][k] += factors[c] * slope * other[k];
  }
  return sum_of(values);
}

double EvidenceSums::Term::share_out(std::size_t which, std::vector<double>& shares) const {
  const double before = sum_of(shares);
  const std::size_t neighbors = sources.size() / parts.size();
  for (std::size_t i = 0; i < sources.size(); ++i) {
    shares[sources[i]] += sums[which][i / neighbors] / static_cast<double>(neighbors);
  }
  for (std::size_t cell = 0; cell < cells.rows; ++cell) {
    const double value = std::inner_product(slopes[which].begin(), slopes[which].end(), cells.at(cell), 0.0);
    shares[cell] += value / static_cast<double>(cells.rows);
  }
  return sum_of(shares) - before;
}

void EvidenceSums::add_linear(std::size_t term, std::size_t which, Item weights) {
  std::vector<double> factors(which + 1);
  factors[which] = 1;
  terms_[term].add(terms_[term].linear_parts, weights, factors);
}

double EvidenceSums::add(const KernelTerms& terms, const std::function<Item(std::size_t)>& item_of,
                         std::span<const float> coefficients) {
  double value = 0;
  for (const KernelTerm& given : terms) {
    Term& term = *std::ranges::find(terms_, given.feature, &Term::feature);
    std::vector<double> factors;
    for (const float coefficient : coefficients) factors.push_back(term.weight * coefficient);
    value += term.weight * term.add(term.parts, item_of(term.feature), factors);
  }
  return value;
}

Evidence EvidenceSums::evidence(std::size_t which, double bias) const {
  Evidence evidence{.bias = bias};
  std::map<std::size_t, std::vector<double>> shares;
  for (const auto& [type, points] : points_) shares[type].resize(points.rows);
  for (const Term& term : terms_) {
    const double placed = term.placed_on ? term.share_out(which, shares[*term.placed_on]) : 0;
    if (term.sources.empty()) evidence.pooled += sum_of(term.sums[which]) - placed;
  }
  for (const auto& [type, points] : points_) {
    for (std::size_t point = 0; point < points.rows; ++point) {
      const auto position = points.row(point).last(2);
      evidence.across.push_back(position[0] + 0.5F);
      evidence.down.push_back(position[1] + 0.5F);
      evidence.shares.push_back(static_cast<float>(shares[type][point]));
      evidence.spacings.push_back(1 / std::sqrt(static_cast<float>(points.rows)));
    }
  }
  return evidence;
}

}  // namespace imk
