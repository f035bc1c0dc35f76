#pragma once

#include "pipeline/archive/archive.hpp"

// The pooled vectors of an archive's examples, by which picking compares them.
namespace imk {

// Collective. Writes a .npy file with the pooled vector of each example. A skipped example's row is NaN.
void export_vectors(const Archive& archive, const io::Path& path);

// Maps images to unit vectors, whose dot products say how alike the images are. Every component of the pooled vectors
// is first standardized, so that no feature type outweighs the others by its scale.
class Directions {
 public:
  // Collective. The examples with the numbers `sample` give the means and deviations.
  Directions(const Archive& archive, Images sample);

  [[nodiscard]] std::size_t dimension() const { return means_.size(); }
  // These two are thread-safe. The second gives a row for each slot, with zeros for a skipped image.
  void write(const StoredImage& image, float* out) const;
  [[nodiscard]] Matrix of(const io::Shard& images) const;
  // Collective. The rows of the examples with these numbers.
  [[nodiscard]] Shared<float> of(Images numbers) const;

 private:
  const Archive& archive_;
  std::vector<float> means_, factors_;
};

// The dot product of each row of `left` with each row of `right`, as left x right.
Matrix cosines(std::span<const float> left, const Matrix& right);

}  // namespace imk
