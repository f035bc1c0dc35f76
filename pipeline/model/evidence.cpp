#include "pipeline/model/evidence.hpp"

#include <cmath>
#include <map>
#include <numeric>

#include "pipeline/arrays/moments.hpp"
#include "pipeline/model/svm_set.hpp"

namespace imk {
namespace {

double sum_of(std::span<const double> values) { return std::accumulate(values.begin(), values.end(), 0.0); }

// The local type on whose descriptors the evidence of types[number] can be shown, if there is one.
std::optional<std::size_t> type_with_places(const std::vector<FeatureType>& types, std::size_t number) {
  const std::string& name = types[number].mean_of.empty() ? types[number].name : types[number].mean_of;
  const auto type = std::ranges::find(types, name, &FeatureType::name);
  if (type == types.end() || !(type->has_positions || type->extractor == kImported)) return std::nullopt;
  return type - types.begin();
}

// The length of the mean of a network's cells, as far as their stored components show it.
double length_of_mean(const StoredImage& image, std::size_t type, const Basis* basis) {
  Matrix cells;
  image.copy_descriptors(type, {0, image.count(type)}, cells);
  const std::vector<float> stored = moments_of(cells.values, cells.columns).means;
  if (basis == nullptr) return std::sqrt(squared_norm(stored));
  std::vector<float> mean = basis->center;
  for (std::size_t k = 0; k < mean.size(); ++k) mean[k] += static_cast<float>(dot_product(basis->axes.row(k), stored));
  return std::sqrt(squared_norm(mean));
}

// The value of each stored descriptor of `type` under the linear function `slopes` of their normalized mean.
std::vector<double> values_at_descriptors(const StoredImage& image, const std::vector<FeatureType>& types,
                                          std::size_t type, const Vocabulary& of_mean, std::vector<double> slopes) {
  const Normalization& normalization = of_mean.normalization;
  const Basis* basis = types[type].basis.get();
  // A network's mean is stored at unit length.
  const double length = types[type].extractor == kImported ? 1 : length_of_mean(image, type, basis);
  std::vector<double> stored_slopes(basis == nullptr ? 0 : basis->axes.columns);
  double offset = 0;
  for (std::size_t k = 0; k < slopes.size(); ++k) {
    slopes[k] *= normalization.projection.values[k] * (of_mean.gains.empty() ? 1 : of_mean.gains[k]);
    offset -= slopes[k] * normalization.mean[k];
    if (length > 0) slopes[k] /= length;
    if (basis == nullptr) continue;
    offset += slopes[k] * basis->center[k];
    for (std::size_t c = 0; c < stored_slopes.size(); ++c) {
      stored_slopes[c] += slopes[k] * basis->reach * basis->axes.at(k)[c];
    }
  }
  if (basis != nullptr) slopes = stored_slopes;
  std::vector<double> values;
  Matrix stored;
  for (const Range piece : image.pieces(type)) {
    image.copy_descriptors(type, piece, stored);
    for (std::size_t r = 0; r < stored.rows; ++r) {
      values.push_back(std::inner_product(slopes.begin(), slopes.end(), stored.at(r), offset));
    }
  }
  return values;
}

}  // namespace

double Evidence::of_points() const { return std::accumulate(shares.begin(), shares.end(), 0.0); }

bool Evidence::has_place() const {
  return std::ranges::any_of(shares, [](float share) { return share != 0; });
}

EvidenceSums::EvidenceSums(const Encoder& encoder, const std::vector<FeatureType>& types, const KernelTerms& terms,
                           const StoredImage& image, std::size_t classes)
    : encoder_(encoder), types_(types) {
  EncodedBatch batch(encoder, terms);
  batch.add(image);
  for (const KernelTerm& given : terms) {
    const std::size_t f = given.feature;
    terms_.push_back(
        {.feature = f,
         .weight = given.weight,
         .parts = {encoder.kernel(), given.sigmas[0], encoder.dimension(f), batch.views.features[f][0]},
         .linear_parts = {kDotOfSelections, given.sigmas[0], encoder.dimension(f), batch.views.features[f][0]},
         .placed_on = type_with_places(types, encoder.stored_type_of(f))});
    Term& term = terms_.back();
    term.sums.assign(classes, std::vector<double>(term.parts.size()));
    if (!term.placed_on) continue;
    if (term.placed_on == encoder.stored_type_of(f)) {
      term.sources = encoder.sources(image, f);
    } else {
      term.slopes.assign(classes, std::vector<double>(encoder.dimension(f)));
    }
  }
}

double EvidenceSums::Term::add(KernelParts& kernel, Encoding other, std::span<const double> factors) {
  const double slope = slopes.empty() ? 0 : kernel.slope_against(other);
  const auto values = kernel.against(other);
  for (std::size_t c = 0; c < factors.size(); ++c) {
    if (factors[c] == 0) continue;
    for (std::size_t v = 0; v < values.size(); ++v) sums[c][v] += factors[c] * values[v];
    for (std::size_t k = 0; !slopes.empty() && k < slopes[c].size(); ++k) slopes[c][k] += factors[c] * slope * other[k];
  }
  return sum_of(values);
}

double EvidenceSums::share_out(const Term& term, const StoredImage& image, std::size_t which,
                               std::vector<double>& shares) const {
  const double before = sum_of(shares);
  const std::size_t neighbors = term.sources.size() / term.parts.size(), type = term.placed_on.value();
  for (std::size_t i = 0; i < term.sources.size(); ++i) {
    shares[term.sources[i]] += term.sums[which][i / neighbors] / static_cast<double>(neighbors);
  }
  if (!term.slopes.empty()) {
    const Vocabulary& of_mean = encoder_.vocabularies()[term.feature];
    const std::vector<double> values = values_at_descriptors(image, types_, type, of_mean, term.slopes[which]);
    for (std::size_t r = 0; r < values.size(); ++r) shares[r] += values[r] / static_cast<double>(values.size());
  }
  return sum_of(shares) - before;
}

void EvidenceSums::add_linear(std::size_t term, std::size_t which, Encoding weights) {
  std::vector<double> factors(which + 1);
  factors[which] = 1;
  terms_[term].add(terms_[term].linear_parts, weights, factors);
}

double EvidenceSums::add(const KernelTerms& terms, const std::function<Encoding(std::size_t)>& encoding_of,
                         std::span<const float> coefficients) {
  double value = 0;
  for (const KernelTerm& given : terms) {
    Term& term = *std::ranges::find(terms_, given.feature, &Term::feature);
    std::vector<double> factors;
    for (const float coefficient : coefficients) factors.push_back(term.weight * coefficient);
    value += term.weight * term.add(term.parts, encoding_of(term.feature), factors);
  }
  return value;
}

Evidence EvidenceSums::evidence(const StoredImage& image, std::size_t which, double bias) const {
  Evidence evidence{.bias = bias};
  std::map<std::size_t, std::vector<double>> shares;  // by type
  for (const Term& term : terms_) {
    if (term.placed_on) shares[*term.placed_on].resize(image.count(*term.placed_on));
    const double placed = term.placed_on ? share_out(term, image, which, shares[*term.placed_on]) : 0;
    if (term.sources.empty()) evidence.pooled += sum_of(term.sums[which]) - placed;
  }
  for (const auto& [type, of_type] : shares) {
    evidence.types.push_back(type);
    evidence.shares.insert(evidence.shares.end(), of_type.begin(), of_type.end());
    Matrix positions;
    if (types_[type].has_positions) image.copy_positions(type, {0, of_type.size()}, positions);
    for (std::size_t point = 0; point < positions.rows; ++point) {
      evidence.across.push_back(positions.at(point)[0] + 0.5F);
      evidence.down.push_back(positions.at(point)[1] + 0.5F);
      evidence.spacings.push_back(1 / std::sqrt(static_cast<float>(of_type.size())));
    }
  }
  return evidence;
}

}  // namespace imk
