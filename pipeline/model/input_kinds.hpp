#pragma once

#include "io/image/decode.hpp"
#include "io/store/shard.hpp"

namespace imk {

// The kind and the size that an io::InputTable has for an image.
std::string kind_of(const io::Image& image);
float size_of(const io::Image& image);

// Images or sets whose sizes differ by this factor do not belong together.
inline double telling_size_ratio(bool of_sets) { return of_sets ? 4 : 2; }

// What a model's training inputs were, but for a few strays. What is not known of all of them is empty, or 0.
struct InputKinds {
  // How an input differs from those, as in "are gray, and the training images color". Empty if it does not.
  [[nodiscard]] std::string difference(const std::string& kind, float size, bool is_set) const;
  // That of the first of some inputs that differs.
  [[nodiscard]] std::string difference(const io::InputTable& inputs, bool are_sets) const;
  // Whether so many inputs that differ are far more than the strays would make one expect.
  [[nodiscard]] bool are_many(std::size_t differing, std::size_t inputs) const;

  std::vector<std::string> kinds;  // ascending
  float least_size = 0, largest_size = 0;
  float stray_share = 0;  // of the training inputs, those that differ themselves
};

}  // namespace imk
