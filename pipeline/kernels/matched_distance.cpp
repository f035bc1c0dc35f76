#include "pipeline/kernels/matched_distance.hpp"

#include <cmath>
#include <limits>

#include "pipeline/arrays/parallel.hpp"

namespace imk {
namespace {

constexpr std::size_t kSampledPairs = 128, kSampledDescriptors = 32, kCentersPerChunk = 8;

enum Total { kSquaredDistances, kTerms, kTotals };

// For some descriptors of one encoding, adds the squared distance to the nearest descriptor of the next encoding.
void add_between_neighbors(std::span<const Encoding> encodings, std::size_t dimension, std::size_t pair,
                           ExactSums& totals) {
  const std::size_t width = dimension + 1, first = pair * encodings.size() / std::min(kSampledPairs, encodings.size());
  const Encoding x = encodings[first], y = encodings[(first + 1) % encodings.size()];
  for (std::size_t i = 0; i < x.size(); i += width * divide_up(x.size() / width, kSampledDescriptors)) {
    float nearest = std::numeric_limits<float>::max();
    for (std::size_t j = 0; j < y.size(); j += width) {
      nearest = std::min(nearest, squared_distance(x.subspan(i, dimension), y.subspan(j, dimension)));
    }
    totals.add(kSquaredDistances, nearest);
    totals.add(kTerms, 1);
  }
}

}  // namespace

MatchedDistance::MatchedDistance(KernelKind kind, std::size_t dimension, Team team)
    : kind_(kind), dimension_(dimension), team_(std::move(team)) {}

void MatchedDistance::add(std::span<const Encoding> encodings) {
  if (kind_ == KernelKind::kMatching) {
    sets_.assign(encodings.begin(), encodings.end());
    return;
  }
  const auto chunks = runs_of(encodings[0].size(), encoding_size(kCentersPerChunk, dimension_));
  for (std::size_t chunk = team_.rank; count_ == 0 && chunk < chunks.size(); chunk += team_.size) {
    const Encoding origin = encodings[0].subspan(chunks[chunk].first, chunks[chunk].size());
    const std::vector<double> zeros(origin.size());
    moments_.push_back({chunks[chunk].first, {origin.begin(), origin.end()}, zeros, zeros});
  }
  count_ += encodings.size();
  parallel_for(moments_.size(), [&](std::size_t chunk) {
    auto& [first, origin, sums, squares] = moments_[chunk];
    for (const Encoding& encoding : encodings) {
      for (std::size_t i = 0; i < origin.size(); ++i) {
        const double offset = encoding[first + i] - origin[i];
        sums[i] += offset;
        squares[i] += offset * offset;
      }
    }
  });
}

// The mean squared distance between two selected descriptors of a center is twice their variance.
std::vector<double> MatchedDistance::between_selections() const {
  const auto count = static_cast<double>(count_);
  return ExactSums::over_chunks(
      kTotals, moments_.size(), team_.sum_over_ranks, [&](std::size_t chunk, ExactSums& totals) {
        const Moments& moments = moments_[chunk];
        for (std::size_t i = 0; i < moments.sums.size(); ++i) {
          if (i % (dimension_ + 1) == dimension_) {
            totals.add(kTerms, 1);
          } else {
            totals.add(kSquaredDistances, 2 * (moments.squares[i] / count - std::pow(moments.sums[i] / count, 2)));
          }
        }
      });
}

std::vector<double> MatchedDistance::between_neighbors() const {
  // The pairs are assigned to the ranks round-robin.
  const std::size_t local_pairs = (std::min(kSampledPairs, sets_.size()) + team_.size - 1 - team_.rank) / team_.size;
  return ExactSums::over_chunks(kTotals, local_pairs, team_.sum_over_ranks, [&](std::size_t i, ExactSums& totals) {
    add_between_neighbors(sets_, dimension_, team_.rank + i * team_.size, totals);
  });
}

double MatchedDistance::value() const {
  const auto totals = kind_ == KernelKind::kMatching ? between_neighbors() : between_selections();
  const double mean_squared = totals[kSquaredDistances] / totals[kTerms];
  return mean_squared > 1e-8 ? std::sqrt(mean_squared) : 1;
}

}  // namespace imk
