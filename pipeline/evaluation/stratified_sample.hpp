#pragma once

#include <cstdint>
#include <optional>

#include "pipeline/arrays/matrix.hpp"

namespace imk {

// A sample of `size` images, with the strata in proportion, but at least `least_of_class` of each where there is room.
// A larger sample contains every smaller one.
struct Sampling {
  std::size_t size = 0, least_of_class = 0;
  std::uint64_t seed = 0;
};

// Draws such a sample from distributed images: each rank picks its candidates, and `among` chooses from all of these.
// An image's key fixes its place in the order of its stratum.
class StratifiedSample {
 public:
  struct Image {
    int stratum = 0;
    std::uint64_t key = 0;
    std::size_t number = 0;
  };

  StratifiedSample(Indices stratum_sizes, const Sampling& how);

  // True for the first images of each stratum: about `slack` times as many as the sample can need.
  [[nodiscard]] bool is_candidate(const Image& image, double slack) const;
  // The numbers of the sampled images, ascending. Nothing if a stratum has too few candidates to be sure of the sample.
  [[nodiscard]] std::optional<Indices> among(const std::vector<Image>& candidates) const;

 private:
  [[nodiscard]] std::uint64_t draw_of(const Image& image) const;

  Sampling how_;
  Indices sizes_, most_;  // for each stratum: its number of images, and the most that the sample can need
};

// The positions of the sampled images, when one process has all images.
Indices stratified_sample(std::span<const int> strata, std::span<const std::uint64_t> keys, const Sampling& how);

}  // namespace imk
