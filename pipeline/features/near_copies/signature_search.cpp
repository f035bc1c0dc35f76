#include "pipeline/features/near_copies/signature_search.hpp"

#include "pipeline/arrays/multiply.hpp"
#include "pipeline/arrays/random.hpp"
#include "pipeline/arrays/reshaping.hpp"

namespace imk {
namespace {

constexpr std::uint8_t kTurns = 8, kMirrorsAcross = 1, kMirrorsDown = 2, kSwapsSides = 4;
// A code has three digits. Each names one of so many directions, and its sign: a cross-polytope hash.
constexpr std::size_t kDigits = 3, kDirections = 32;
// A near-copy is this much nearer than the last of the nearest. Where those are all copies themselves, as in a burst
// of frames, it must be far nearer than the outskirts.
constexpr float kShareOfCrowd = 0.4F, kShareOfOutskirts = 0.05F;

// Mirroring an image changes the sign of every odd cosine term.
void for_each_turned_term(std::uint8_t turn, const auto& visit) {
  for (std::size_t down = 0; down < kSignatureSide; ++down) {
    for (std::size_t across = 0; across < kSignatureSide; ++across) {
      const std::size_t mirrors = ((turn & kMirrorsAcross) != 0 ? across : 0) + ((turn & kMirrorsDown) != 0 ? down : 0);
      const std::size_t to = down * kSignatureSide + across;
      visit((turn & kSwapsSides) != 0 ? across * kSignatureSide + down : to, to, mirrors % 2 == 0 ? 1.0F : -1.0F);
    }
  }
}

// A row for each, with `spare` further columns.
Matrix turned_rows(std::span<const TurnedSignature> images, std::size_t spare = 0) {
  Matrix rows(images.size(), kSignatureSize + spare);
  for (std::size_t r = 0; r < images.size(); ++r) {
    const Signature signature = images[r].signature;
    float* row = rows.at(r);
    if (images[r].turn == 0) {
      std::ranges::copy(signature, row);
      continue;
    }
    for_each_turned_term(images[r].turn, [&](std::size_t from, std::size_t to, float sign) {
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

// The wanted x all. With two further columns, one product gives |a|^2 + |b|^2 - 2 a.b.
void measure_distances(std::span<const TurnedSignature> block, const Indices& wanted, Matrix& distances) {
  Matrix all = turned_rows(block, /*spare=*/2);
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

// At least kSize values, beside the image's own, do not pass it. It is far quicker than finding the kSize-th.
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

Shuffle::Shuffle(std::size_t number) {
  Random random(number);
  directions_ = random_directions(kDigits * kDirections, random);
  if (number % 2 == 0) return;
  // The standard turn is the one that leans most one way.
  const Matrix way = random_directions(1, random);
  turning_ = Matrix(kSignatureSize, kTurns);
  for (std::uint8_t turn = 0; turn < kTurns; ++turn) {
    for_each_turned_term(
        turn, [&](std::size_t from, std::size_t to, float sign) { turning_.at(from)[turn] = sign * way.values[to]; });
  }
}

std::vector<std::uint32_t> Shuffle::codes_of(std::span<TurnedSignature> images) const {
  Matrix along;
  if (turns()) {
    multiply(turned_rows(images), turning_, along);
    for (std::size_t r = 0; r < images.size(); ++r) {
      images[r].turn = static_cast<std::uint8_t>(std::max_element(along.at(r), along.at(r + 1)) - along.at(r));
    }
  }
  multiply(turned_rows(images), directions_, along);
  std::vector<std::uint32_t> codes(images.size());
  for (std::size_t r = 0; r < images.size(); ++r) {
    for (std::size_t digit = 0; digit < kDigits; ++digit) {
      const auto own = along.row(r).subspan(digit * kDirections, kDirections);
      const auto longest = std::ranges::max_element(own, {}, [](float value) { return std::abs(value); });
      const std::size_t value = 2 * static_cast<std::size_t>(longest - own.begin()) + (*longest < 0 ? 1 : 0);
      codes[r] = static_cast<std::uint32_t>(2 * kDirections * codes[r] + value);
    }
  }
  return codes;
}

void Neighborhood::add(const Neighborhood& more) {
  outskirts = std::min(outskirts, more.outskirts);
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
  const float crowd = nearest.empty() ? kUnrelated : std::min(kUnrelated, nearest.back().distance);
  return std::max(kShareOfCrowd * crowd, kShareOfOutskirts * outskirts);
}

std::vector<Neighborhood> neighborhoods_in(std::span<const TurnedSignature> block, const Indices& wanted,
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
    if (count == 0 || within[0].distance > kShareOfOutskirts * kUnrelated) continue;  // then they decide nothing
    float* quartile = row.data() + 3 * row.size() / 4;
    std::nth_element(row.data(), quartile, row.data() + row.size());
    found[r].outskirts = std::min(kUnrelated, *quartile);
  }
  return found;
}

}  // namespace imk
