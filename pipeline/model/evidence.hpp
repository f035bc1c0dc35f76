#pragma once

#include <map>

#include "pipeline/kernels/parts.hpp"
#include "pipeline/model/encoder.hpp"

namespace imk {

// Where one class's decision value for one image comes from. The shares, `pooled` and `bias` add up to it.
struct Evidence {
  // For each descriptor of each local feature type: its place, as fractions of the width and height, and its share.
  // Those of sets have only their shares.
  std::vector<float> across, down, shares;
  std::vector<float> spacings;  // between the descriptors of its type, if they filled the image evenly
  double pooled = 0;            // what has no place
  double bias = 0;
  Indices types;  // that the descriptors belong to, in turn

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

// One image's evidence for some classes of one center set, as it adds up over the support. A center's part is shared
// equally among the descriptors that it selects. A kernel on a mean of cells is written as a constant plus a linear
// function of that mean, which each cell has its part in.
class EvidenceSums {
 public:
  EvidenceSums(const Encoder& encoder, const std::vector<FeatureType>& types, const KernelTerms& terms,
               const StoredImage& image, std::size_t classes);

  // One support image, with its encoding for the feature type of each of these terms, and its coefficient in each
  // class. Returns its kernel value with the image.
  double add(const KernelTerms& terms, const std::function<Encoding(std::size_t feature)>& encoding_of,
             std::span<const float> coefficients);
  // One class's linear weights for the term of that number.
  void add_linear(std::size_t term, std::size_t which, Encoding weights);
  // It takes the image again, so that a huge one need not be held meanwhile.
  [[nodiscard]] Evidence evidence(const StoredImage& image, std::size_t which, double bias) const;

 private:
  struct Term {
    std::size_t feature = 0;
    double weight = 0;
    KernelParts parts, linear_parts;
    std::vector<std::vector<double>> sums;    // for each class, and each of the parts
    std::optional<std::size_t> placed_on;     // the type whose points take its shares
    std::vector<std::uint32_t> sources;       // of a local type
    std::vector<std::vector<double>> slopes;  // of a mean: for each class, the weights of the linear function

    // Adds an encoding with a factor for each class, and returns its kernel value.
    double add(KernelParts& kernel, Encoding other, std::span<const double> factors);
  };

  // Adds to the shares of a term's descriptors, and returns how much that is.
  double share_out(const Term& term, const StoredImage& image, std::size_t which, std::vector<double>& shares) const;

  const Encoder& encoder_;
  const std::vector<FeatureType>& types_;
  std::vector<Term> terms_;
};

}  // namespace imk
