#pragma once

#include "pipeline/kernels/parts.hpp"
#include "pipeline/model/encoder.hpp"

namespace imk {

// Where one class's decision value for one image comes from. The shares, `pooled` and `bias` add up to it.
struct Evidence {
  // For each descriptor of each local feature type: its place, as fractions of the width and height, and its share.
  std::vector<float> across, down, shares;
  std::vector<float> spacings;  // between the descriptors of its type, if they filled the image evenly
  double pooled = 0;            // of the types that describe the whole image at once
  double bias = 0;

  [[nodiscard]] double of_points() const;
  static auto fields(auto& self) {
    return std::tie(self.across, self.down, self.shares, self.spacings, self.pooled, self.bias);
  }
};

void describe(io::Like<Evidence> auto& record, const auto& member) {
  member("across", record.across);
  member("down", record.down);
  member("shares", record.shares);
  member("spacings", record.spacings);
  member("pooled", record.pooled);
  member("bias", record.bias);
}

// One image's evidence for some classes of one center set, as it adds up over the support. A center's part is shared
// equally among the descriptors that it selects.
class EvidenceSums {
 public:
  EvidenceSums(const Encoder& encoder, const std::vector<FeatureType>& types, const KernelTerms& terms,
               const StoredImage& image, std::size_t classes);

  // One support image, with its item for the feature type of each of these terms, and its coefficient in each class.
  // Returns its kernel value with the image.
  double add(const KernelTerms& terms, const std::function<Item(std::size_t feature)>& item_of,
             std::span<const float> coefficients);
  // One class's linear weights for the term of that number.
  void add_linear(std::size_t term, std::size_t which, Item weights);
  [[nodiscard]] Evidence evidence(std::size_t which, double bias) const;

 private:
  struct Term {
    std::size_t feature = 0;
    double weight = 0;
    bool pooled = false;
    KernelParts parts, linear_parts;
    std::vector<std::uint32_t> sources;
    Matrix descriptors;                     // each followed by its position
    std::vector<std::vector<double>> sums;  // for each class, and each of the parts
  };

  std::vector<Term> terms_;
};

}  // namespace imk
