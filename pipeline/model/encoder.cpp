#include "pipeline/model/encoder.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "io/error.hpp"
#include "pipeline/arrays/check.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/model/feature_settings.hpp"

namespace imk {

Encoded Encoded::subset(std::span<const std::size_t> positions) const {
  Encoded part;
  for (const Encodings& encodings : features) part.features.push_back(pick(encodings, positions));
  return part;
}

io::Key key_of(const KernelTerms& terms) {
  io::Key key;
  for (const KernelTerm& term : terms) key = key.with(term.feature, term.sigmas, term.weight, term.first_layer);
  return key;
}

double similarity(double value, double first_self, double second_self) {
  return first_self * second_self > 0 ? value / std::sqrt(first_self * second_self) : 0;
}

void require_finite(std::span<const float> kernel_values) {
  if (std::isfinite(squared_norm(kernel_values))) return;
  throw io::InputError("the kernel's values overflow single precision; use a larger --sigma or a smaller --degree");
}

Indices features_of(const KernelTerms& terms) {
  Indices features;
  for (const KernelTerm& term : terms) features.push_back(term.feature);
  return features;
}

Encoder::Encoder(const Options& options, const std::vector<FeatureType>& types, CenterSet vocabularies, Indices reads)
    : kernel_(options.kernel),
      vocabularies_(std::move(vocabularies)),
      reads_(reads.empty() ? first_indices(types.size()) : std::move(reads)),
      near_centers_(options.centers_from != CentersFrom::kUniform) {
  IMK_CHECK(reads_.size() == size());
  for (std::size_t f = 0; f < size(); ++f) {
    IMK_CHECK(type_of(f) < types.size());
    const FeatureType& type = types[type_of(f)];
    selectors_.emplace_back(vocabularies_[f].centers, FeatureSettings(options, type).neighbors);
    stored_types_.push_back(type.variant_of.value_or(type_of(f)));
    const auto alike = [&](std::size_t other) {
      return stored_types_[other] == stored_types_[f] &&
             pack(vocabularies_[other].normalization) == pack(vocabularies_[f].normalization);
    };
    std::size_t first = 0;
    while (!alike(first)) ++first;
    first_alike_.push_back(first);
  }
}

std::size_t Encoder::encoding_floats(std::size_t feature, std::size_t descriptors) const {
  return encoding_size(kernel_.kind == KernelKind::kMatching ? descriptors : vocabularies_[feature].centers.rows,
                       dimension(feature));
}

const Matrix& Encoder::normalized(const StoredImage& image, std::size_t feature) const {
  thread_local Matrix held;
  Matrix& set = held;  // so that helping threads write to this thread's matrix, not to their own
  const std::size_t stored = stored_type_of(feature);
  const std::vector<Range> pieces = image.pieces(stored);
  const Normalization& normalization = vocabularies_[feature].normalization;
  set.reshape(image.count(stored), normalization.dimension());
  with_idle_threads(pieces.size(), [&](std::size_t p) {
    thread_local Matrix descriptors, positions;
    image.copy_descriptors(stored, pieces[p], descriptors);
    image.copy_positions(stored, pieces[p], positions);
    normalization.apply(descriptors.rows, {descriptors.at(0), descriptors.columns},
                        {positions.at(0), positions.columns}, set.at(pieces[p].first));
  });
  return set;
}

void Encoder::encode(const StoredImage& image, Indices features,
                     const std::function<std::span<float>(std::size_t)>& encoding_of) const {
  std::ranges::sort(features, {}, [&](std::size_t f) { return first_alike_[f]; });
  for (auto f = features.begin(); f != features.end();) {
    const std::size_t first = first_alike_[*f];
    const Matrix& set = normalized(image, first);
    for (; f != features.end() && first_alike_[*f] == first; ++f) encode_set(set, *f, encoding_of(*f));
  }
}

void Encoder::select(const Matrix& set, std::size_t feature, Matrix& vectors) const {
  if (kernel_.kind == KernelKind::kMatching) {
    vectors = set;
  } else {
    selectors_[feature].select(set, vectors);
    // Subtracting the center leaves a Gaussian unchanged, and the smaller vectors' dot products round less.
    if (near_centers_ && kernel_.local == LocalKernel::kGaussian)
      subtract_from(vectors, vocabularies_[feature].centers);
  }
  scale_columns(vectors, vocabularies_[feature].gains);
}

void Encoder::encode_set(const Matrix& set, std::size_t feature, std::span<float> encoding) const {
  thread_local Matrix vectors, projected;
  select(set, feature, vectors);
  const CenterAxes& axes = vocabularies_[feature].axes;
  if (axes.count > 0) axes.project(vectors, projected);
  write_encoding(axes.count > 0 ? projected : vectors, encoding);
}

std::vector<std::uint32_t> Encoder::sources(const StoredImage& image, std::size_t feature) const {
  const Matrix& set = normalized(image, feature);
  std::vector<std::uint32_t> rows(set.rows);
  std::iota(rows.begin(), rows.end(), 0);
  if (kernel_.kind == KernelKind::kIntermediate) selectors_[feature].nearest(set, rows);
  return rows;
}

std::vector<bool> Encoder::selected(const StoredImage& image, std::size_t feature) const {
  std::vector<bool> used(image.count(stored_type_of(feature)));
  for (const std::uint32_t row : sources(image, feature)) used[row] = true;
  return used;
}

std::vector<float> Encoder::block(const KernelTerms& terms, const Encoded& rows, Range row_range,
                                  const Encoded& columns, Range column_range, bool lower) const {
  IMK_CHECK(row_range.last <= rows.size() && column_range.last <= columns.size());
  const std::size_t area = row_range.size() * column_range.size();
  const std::size_t layers = terms.back().first_layer + terms.back().sigmas.size();
  std::vector<float> values(layers * area);
  for (const KernelTerm& term : terms) {
    add_gram_block(
        kernel_, {.dimension = dimension(term.feature),
                  .rows = std::span(rows.features[term.feature]).subspan(row_range.first, row_range.size()),
                  .columns = std::span(columns.features[term.feature]).subspan(column_range.first, column_range.size()),
                  .sigmas = term.sigmas,
                  .out = values.data() + term.first_layer * area,
                  .row_stride = column_range.size(),
                  .sigma_stride = area,
                  .weight = term.weight,
                  .lower = lower});
  }
  require_finite(values);
  return values;
}

void EncodedBatch::add(const StoredImage& image) {
  for (Encodings& encodings : views.features) encodings.emplace_back();
  encoder_.encode(image, features_, [&](std::size_t f) {
    auto& encoding = encodings_.emplace_back(encoder_.encoding_floats(f, image.count(encoder_.stored_type_of(f))));
    views.features[f].back() = encoding;
    return std::span(encoding);
  });
}

}  // namespace imk
