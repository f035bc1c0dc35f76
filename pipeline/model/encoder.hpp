#pragma once

#include "io/store/record.hpp"
#include "pipeline/kernels/selection.hpp"
#include "pipeline/model/describer.hpp"

namespace imk {

// What was fitted for one feature type before any kernel value exists.
struct Vocabulary {
  Normalization normalization;
  std::vector<float> gains;  // whitening factors, applied after the selection; may be empty
  Matrix centers;            // none for the Matching kernel
  double fuzzifier = 0;
  std::vector<double> movements;  // of the centers, in each iteration of fuzzy c-means
  CenterAxes axes;

  // Of the vectors that the kernel compares.
  [[nodiscard]] std::size_t dimension() const { return axes.count > 0 ? axes.count : normalization.dimension(); }
};
// One for each feature type. All classes share a center set, or under one-vs-rest each has its own.
using CenterSet = std::vector<Vocabulary>;

void describe(io::Like<Normalization> auto& record, const auto& member) {
  member("mean", record.mean);
  member("projection", record.projection);
  member("position_weight", record.position_weight);
}

void describe(io::Like<CenterAxes> auto& record, const auto& member) {
  member("count", record.count);
  member("steps", record.steps);
}

void describe(io::Like<Vocabulary> auto& record, const auto& member) {
  member("normalization", record.normalization);
  member("gains", record.gains, io::Since{3});
  member("centers", record.centers);
  member("fuzzifier", record.fuzzifier);
  member("movements", record.movements);
  member("axes", record.axes, io::Since{5});
}

// Views of images as the kernel sees them: a list of encodings for each feature type.
struct Encoded {
  std::vector<Encodings> features;

  [[nodiscard]] std::size_t size() const { return features[0].size(); }
  [[nodiscard]] Encoded subset(std::span<const std::size_t> positions) const;
};

// One feature type's term of a kernel. A block of kernel values has layers, and the term adds to one for each sigma.
struct KernelTerm {
  std::size_t feature = 0;
  std::vector<double> sigmas;  // absolute
  double weight = 1;
  std::size_t first_layer = 0;
};
using KernelTerms = std::vector<KernelTerm>;

void describe(io::Like<KernelTerm> auto& record, const auto& member) {
  member("feature", record.feature);
  member("sigmas", record.sigmas);
  member("weight", record.weight);
}

io::Key key_of(const KernelTerms& terms);
// The cosine of two images in the kernel's feature space: K(X, Y) / sqrt(K(X, X) K(Y, Y)).
double similarity(double value, double first_self, double second_self);
// Throws InputError if the values overflow.
void require_finite(std::span<const float> kernel_values);
// The feature types that the terms use, ascending. Only these types need encodings.
Indices features_of(const KernelTerms& terms);

// Turns descriptors into encodings, and encodings into kernel values. An encoding is one image as one feature type's
// kernel sees it. A `feature` is an index into the vocabularies.
class Encoder {
 public:
  // Vocabulary f is for the feature type reads[f], or for the type f if `reads` is empty.
  Encoder(const Options& options, const std::vector<FeatureType>& types, CenterSet vocabularies, Indices reads = {});

  [[nodiscard]] const Kernel& kernel() const { return kernel_; }
  [[nodiscard]] const CenterSet& vocabularies() const { return vocabularies_; }
  [[nodiscard]] std::size_t size() const { return vocabularies_.size(); }
  [[nodiscard]] std::size_t type_of(std::size_t feature) const { return reads_[feature]; }
  // The type under which a shard holds the descriptors. A discriminative variant reads those of its original.
  [[nodiscard]] std::size_t stored_type_of(std::size_t feature) const { return stored_types_[feature]; }
  [[nodiscard]] std::size_t dimension(std::size_t feature) const { return vocabularies_[feature].dimension(); }
  [[nodiscard]] std::size_t encoding_floats(std::size_t feature, std::size_t descriptors) const;

  // The image's normalized descriptors. Valid until this thread's next call.
  [[nodiscard]] const Matrix& normalized(const StoredImage& image, std::size_t feature) const;
  // What each center selects from a normalized set, before it is projected onto the center's axes. Reshapes `vectors`.
  void select(const Matrix& set, std::size_t feature, Matrix& vectors) const;
  // Writes the image's encoding for each of `features` where `encoding_of` says.
  void encode(const StoredImage& image, Indices features,
              const std::function<std::span<float>(std::size_t feature)>& encoding_of) const;
  // For each vector of the image's encoding, the descriptors that the vector is the mean of: equally many for each.
  [[nodiscard]] std::vector<std::uint32_t> sources(const StoredImage& image, std::size_t feature) const;
  // Whether each of the image's descriptors enters the kernel.
  [[nodiscard]] std::vector<bool> selected(const StoredImage& image, std::size_t feature) const;

  // Layers x rows x columns. With `lower`, entries above the diagonal are unspecified.
  [[nodiscard]] std::vector<float> block(const KernelTerms& terms, const Encoded& rows, Range row_range,
                                         const Encoded& columns, Range column_range, bool lower = false) const;
  // One image's kernel value with itself.
  [[nodiscard]] float self_value(const KernelTerms& terms, const Encoded& encodings, std::size_t image) const {
    return block(terms, encodings, {image, image + 1}, encodings, {image, image + 1})[0];
  }

 private:
  void encode_set(const Matrix& set, std::size_t feature, std::span<float> encoding) const;

  Kernel kernel_;
  CenterSet vocabularies_;
  Indices reads_, stored_types_;
  Indices first_alike_;  // for each vocabulary, the first one that makes the same normalized descriptors
  std::vector<Selector> selectors_;
  bool near_centers_;
};

// Encodes images one after another on one thread, and owns their encodings.
class EncodedBatch {
 public:
  EncodedBatch(const Encoder& encoder, const KernelTerms& terms) : encoder_(encoder), features_(features_of(terms)) {
    views.features.resize(encoder.size());
  }
  void add(const StoredImage& image);

  Encoded views;

 private:
  const Encoder& encoder_;
  Indices features_;
  std::vector<std::vector<float>> encodings_;
};

}  // namespace imk
