#pragma once

#include "io/image/decode.hpp"
#include "io/store/shard.hpp"

namespace imk {

// An image's kind, "color" or "gray", and its side in pixels, for an io::InputTable.
std::string kind_of(const io::Image& image);
float size_of(const io::Image& image);

// Images or sets whose sizes differ by this factor do not belong together.
inline double telling_size_ratio(bool of_sets) { return of_sets ? 4 : 2; }

// The kinds and sizes of a model's training inputs, leaving out a few outliers. What is unknown is empty, or 0.
struct InputKinds {
  // How an input differs from the training inputs, as in "are gray, and the training images color"; or empty.
  [[nodiscard]] std::string difference(const std::string& kind, float size, bool is_set) const;
  // The first difference among several inputs.
  [[nodiscard]] std::string difference(const io::InputTable& inputs, bool are_sets) const;
  // Whether far more inputs differ than the outliers among the training inputs would make one expect.
  [[nodiscard]] bool are_many(std::size_t differing, std::size_t inputs) const;

  std::vector<std::string> kinds;  // ascending
  float least_size = 0, largest_size = 0;
  float stray_share = 0;  // the fraction of the training inputs that are outliers
};

}  // namespace imk
