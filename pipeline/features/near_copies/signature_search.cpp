#include "pipeline/features/near_copies/signature_search.hpp"

#include "pipeline/arrays/multiply.hpp"
#include "pipeline/arrays/random.hpp"
#include "pipeline/arrays/reshaping.hpp"

namespace imk {
namespace {

constexpr std::uint8_t kOrientations = 8, kMirrorsAcross = 1, kMirrorsDown = 2, kSwapsSides = 4;
// A cross-polytope hash: each digit of a code names the longest of kDirections random projections, and its sign.
constexpr std::size_t kDigits = 3, kDirections = 32;
// A near-copy lies within a fraction of the distance to the last listed neighbor. If all listed neighbors are copies,
// as in a burst of frames, it is enough to lie within a much smaller fraction of the block's upper quartile.
constexpr float kFractionOfLastNeighbor = 0.4F, kFractionOfQuartile = 0.05F;

// Calls visit(from, to, sign) to map each coefficient to this orientation. Mirroring negates the odd frequencies.
void for_each_oriented_term(std::uint8_t orientation, const auto& visit) {
  for (std::size_t down = 0; down < kSignatureSide; ++down) {
    for (std::size_t across = 0; across < kSignatureSide; ++across) {
      const std::size_t mirrors =
          ((orientation & kMirrorsAcross) != 0 ? across : 0) + ((orientation & kMirrorsDown) != 0 ? down : 0);
      const std::size_t to = down * kSignatureSide + across;
      visit((orientation & kSwapsSides) != 0 ? across * kSignatureSide + down : to, to,
            mirrors % 2 == 0 ? 1.0F : -1.0F);
    }
  }
}

// A row of floats for each image's oriented signature, followed by `spare` zeros.
Matrix oriented_rows(std::span<const OrientedSignature> images, std::size_t spare = 0) {
  Matrix rows(images.size(), kSignatureSize + spare);
  for (std::size_t r = 0; r < images.size(); ++r) {
    const Signature signature = images[r].signature;
    float* row = rows.at(r);
    if (images[r].orientation == 0) {
      std::ranges::copy(signature, row);
      continue;
    }
    for_each_oriented_term(images[r].orientation, [&](std::size_t from, std::size_t to, float sign) {
      row[to] = sign * static_cast<float>(signature[from]);
    });
  }
  return rows;
}

Matrix random_directions(std::size_t count, Random& random) {
  constexpr int kLargest = 8;
  Matrix directions(kSignatureSize, count);
  for (float& value : directions.values) value = static_cast<float>(random.below(2 * kLargest + 1)) - kLargest;
  return directions;
}

// Squared distances from the wanted images to the block. With two extra columns, one product is |a|^2 + |b|^2 - 2 a.b.
void measure_distances(std::span<const OrientedSignature> block, const Indices& wanted, Matrix& distances) {
  Matrix all = oriented_rows(block, /*spare=*/2);
  for (std::size_t r = 0; r < all.rows; ++r) {
    all.at(r)[kSignatureSize] = squared_norm(all.row(r));
    all.at(r)[kSignatureSize + 1] = 1;
  }
  Matrix left = rows_of(all, wanted);
  for (std::size_t r = 0; r < left.rows; ++r) {
    for (float& term : left.row(r).first(kSignatureSize)) term *= -2;
    std::swap(left.at(r)[kSignatureSize], left.at(r)[kSignatureSize + 1]);
  }
  multiply(left, transpose_of(all), distances);
}

// A distance within which at least kSize other images lie. It is far quicker to find than the kSize-th distance.
float bound_on_nearest(std::span<const float> distances) {
  constexpr std::size_t kLanes = 2 * Neighborhood::kSize;
  if (distances.size() < kLanes) return HUGE_VALF;
  std::array<float, kLanes> least{};
  std::ranges::copy(distances.first(kLanes), least.begin());
  for (std::size_t first = kLanes; first + kLanes <= distances.size(); first += kLanes) {
    for (std::size_t lane = 0; lane < kLanes; ++lane) least[lane] = std::min(least[lane], distances[first + lane]);
  }
  std::ranges::nth_element(least, least.begin() + Neighborhood::kSize);
  return least[Neighborhood::kSize];
}

}  // namespace

SignatureHash::SignatureHash(std::size_t number) {
  Random random(number);
  directions_ = random_directions(kDigits * kDirections, random);
  if (number % 2 == 0) return;
  // The canonical orientation is the one with the largest projection on a random direction.
  const Matrix direction = random_directions(1, random);
  orientation_scores_ = Matrix(kSignatureSize, kOrientations);
  for (std::uint8_t orientation = 0; orientation < kOrientations; ++orientation) {
    for_each_oriented_term(orientation, [&](std::size_t from, std::size_t to, float sign) {
      orientation_scores_.at(from)[orientation] = sign * direction.values[to];
    });
  }
}

std::vector<std::uint32_t> SignatureHash::codes_of(std::span<OrientedSignature> images) const {
  Matrix along;
  if (reorients()) {
    multiply(oriented_rows(images), orientation_scores_, along);
    for (std::size_t r = 0; r < images.size(); ++r) {
      images[r].orientation = static_cast<std::uint8_t>(std::max_element(along.at(r), along.at(r + 1)) - along.at(r));
    }
  }
  multiply(oriented_rows(images), directions_, along);
  std::vector<std::uint32_t> codes(images.size());
  for (std::size_t r = 0; r < images.size(); ++r) {
    for (std::size_t digit = 0; digit < kDigits; ++digit) {
      const auto projections = along.row(r).subspan(digit * kDirections, kDirections);
      const auto longest = std::ranges::max_element(projections, {}, [](float value) { return std::abs(value); });
      const std::size_t value = 2 * static_cast<std::size_t>(longest - projections.begin()) + (*longest < 0 ? 1 : 0);
      codes[r] = static_cast<std::uint32_t>(2 * kDirections * codes[r] + value);
    }
  }
  return codes;
}

void Neighborhood::add(const Neighborhood& more) {
  upper_quartile = std::min(upper_quartile, more.upper_quartile);
  nearest.reserve(kSize);
  for (const Neighbor& neighbor : more.nearest) {
    const auto known = std::ranges::find(nearest, neighbor.image, &Neighbor::image);
    if (known != nearest.end() && known->distance <= neighbor.distance) continue;
    if (known != nearest.end()) nearest.erase(known);
    if (nearest.size() == kSize && nearest.back() < neighbor) break;
    if (nearest.size() == kSize) nearest.pop_back();
    nearest.insert(std::ranges::lower_bound(nearest, neighbor), neighbor);
  }
}

float Neighborhood::reach() const {
  const float last_neighbor = nearest.empty() ? kUnrelated : std::min(kUnrelated, nearest.back().distance);
  return std::max(kFractionOfLastNeighbor * last_neighbor, kFractionOfQuartile * upper_quartile);
}

std::vector<Neighborhood> neighborhoods_in(std::span<const OrientedSignature> block, const Indices& wanted,
                                           std::span<const float> limits) {
  thread_local Matrix distances;
  measure_distances(block, wanted, distances);
  std::vector<Neighborhood> found(wanted.size());
  std::vector<Neighbor> within(block.size());
  for (std::size_t r = 0; r < wanted.size(); ++r) {
    const std::span<float> row = distances.row(r);
    const float known = limits[block[wanted[r]].image], limit = std::isinf(known) ? bound_on_nearest(row) : known;
    std::size_t count = 0;
    for (std::size_t c = 0; c < row.size(); ++c) {
      if (row[c] <= limit && c != wanted[r]) within[count++] = {row[c], block[c].image};
    }
    std::sort(within.data(), within.data() + count);
    found[r].nearest.assign(within.data(), within.data() + std::min(count, Neighborhood::kSize));
    // The quartile affects the reach only for neighbors that are this close.
    if (count == 0 || within[0].distance > kFractionOfQuartile * kUnrelated) continue;
    float* quartile = row.data() + 3 * row.size() / 4;
    std::nth_element(row.data(), quartile, row.data() + row.size());
    found[r].upper_quartile = std::min(kUnrelated, *quartile);
  }
  return found;
}

}  // namespace imk
