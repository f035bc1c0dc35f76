#pragma once

#include "pipeline/kernels/parts.hpp"
#include "pipeline/model/encoder.hpp"

namespace imk {

// The contributions to one class's decision value for one image. `shares`, `pooled` and `bias` add up to the value.
struct Evidence {
  // For each descriptor of each local feature type: its position, as fractions of the width and height, and its
  // contribution. The descriptors of sets have no positions.
  std::vector<float> across, down, shares;
  std::vector<float> spacings;  // between the descriptors of the type, if they filled the image evenly
  double pooled = 0;            // the contributions that have no position
  double bias = 0;
  Indices types;  // the feature types of the descriptors, in the order of `shares`

  [[nodiscard]] double of_points() const;
  [[nodiscard]] bool has_place() const;
  static auto fields(auto& self) {
    return std::tie(self.across, self.down, self.shares, self.spacings, self.pooled, self.bias, self.types);
  }
};

void describe(io::Like<Evidence> auto& record, const auto& member) {
  member("across", record.across);
  member("down", record.down);
  member("shares", record.shares);
  member("spacings", record.spacings);
  member("pooled", record.pooled);
  member("bias", record.bias);
  member("types", record.types, io::Since{4});
}

// Accumulates one image's evidence for some classes of one center set, over the support. A center's contribution is
// divided equally among the descriptors that it selects. A kernel on a mean of cells is written as a constant plus a
// linear function of the mean, which splits over the cells. `which` is a position among these classes.
class EvidenceSums {
 public:
  EvidenceSums(const Encoder& encoder, const std::vector<FeatureType>& types, const KernelTerms& terms,
               const StoredImage& image, std::size_t classes);

  // Adds one support image, given its encoding for each term's feature type and its coefficient in each class. Returns
  // the kernel value of the two images.
  double add(const KernelTerms& terms, const std::function<Encoding(std::size_t feature)>& encoding_of,
             std::span<const float> coefficients);
  // Adds one class's linear weights for one term.
  void add_linear(std::size_t term, std::size_t which, Encoding weights);
  // Takes the image again, so that a huge image need not be held while the sums accumulate.
  [[nodiscard]] Evidence evidence(const StoredImage& image, std::size_t which, double bias) const;

 private:
  struct Term {
    std::size_t feature = 0;
    double weight = 0;
    KernelParts parts, linear_parts;
    std::vector<std::vector<double>> sums;    // for each class, and each of the parts
    std::optional<std::size_t> placed_on;     // the type whose descriptors receive the contributions
    std::vector<std::uint32_t> sources;       // for a local type: Encoder::sources
    std::vector<std::vector<double>> slopes;  // for a mean: each class's weights of the linear function

    // Adds an encoding with a factor for each class, and returns its kernel value.
    double add(KernelParts& kernel, Encoding other, std::span<const double> factors);
  };

  // Adds a term's contributions to the `shares` of its descriptors, and returns the total added.
  double share_out(const Term& term, const StoredImage& image, std::size_t which, std::vector<double>& shares) const;

  const Encoder& encoder_;
  const std::vector<FeatureType>& types_;
  std::vector<Term> terms_;
};

}  // namespace imk
