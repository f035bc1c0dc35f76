#pragma once

#include <cstdint>
#include <optional>

#include "pipeline/arrays/matrix.hpp"

namespace imk {

// So many images, with the strata in proportion, but at least `least_of_class` of each where there is room. A larger
// sample holds every smaller one.
struct Sampling {
  std::size_t size = 0, least_of_class = 0;
  std::uint64_t seed = 0;
};

// Such a sample of images that need not all be at hand. An image's key fixes its turn in its stratum.
class StratifiedSample {
 public:
  struct Image {
    int stratum = 0;
    std::uint64_t key = 0;
    std::size_t number = 0;
  };

  StratifiedSample(Indices stratum_sizes, const Sampling& how);

  // Passes the first images of each stratum: about `slack` times as many as the sample can need.
  [[nodiscard]] bool is_candidate(const Image& image, double slack) const;
  // The numbers of its images, ascending. None if the candidates of a stratum are too few to be sure.
  [[nodiscard]] std::optional<Indices> among(const std::vector<Image>& candidates) const;

 private:
  [[nodiscard]] std::uint64_t draw_of(const Image& image) const;

  Sampling how_;
  Indices sizes_, most_;  // of each stratum: its images, and those that the sample can need
};

// The sample's positions among images that are all at hand.
Indices stratified_sample(std::span<const int> strata, std::span<const std::uint64_t> keys, const Sampling& how);

}  // namespace imk
