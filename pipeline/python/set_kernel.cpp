#include "pipeline/python/set_kernel.hpp"

#include "io/error.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/arrays/random.hpp"
#include "pipeline/cluster/distinct_centers.hpp"
#include "pipeline/kernels/matched_distance.hpp"
#include "pipeline/model/feature_settings.hpp"

namespace imk {
namespace {

constexpr std::size_t kSetsInChunk = 32, kTileSide = 384;
constexpr std::size_t kPositionColumns = 2;  // which follow every raw descriptor, and are 0 here

// One random row from each of `size` equal blocks of rows, or all rows if `size` is 0.
Matrix raw_sample(const RowViews& descriptors, std::size_t size, std::uint64_t seed) {
  const std::size_t total = descriptors.size();
  Matrix sample(size == 0 ? total : std::min(size, total), descriptors.columns + kPositionColumns);
  Random random(seed);
  for (std::size_t r = 0; r < sample.rows; ++r) {
    const Range block{r * total / sample.rows, (r + 1) * total / sample.rows};
    const std::size_t row = block.first + random.below(block.size());
    std::ranges::copy(descriptors.rows({row, row + 1}), sample.at(r));
  }
  return sample;
}

Matrix evenly_spaced(const Matrix& rows, std::size_t least) {
  const std::size_t step = std::max<std::size_t>(1, rows.rows / least);
  Matrix some(divide_up(rows.rows, step), rows.columns);
  for (std::size_t r = 0; r < some.rows; ++r) std::ranges::copy(rows.row(r * step), some.at(r));
  return some;
}

// Copies a tile's entries below the diagonal to their places above it.
void mirror(std::span<float> square, std::size_t side, Range rows, Range columns) {
  constexpr std::size_t kLine = 16;  // floats in a cache line
  for (std::size_t top = rows.first; top < rows.last; top += kLine) {
    for (std::size_t c = columns.first; c < columns.last; ++c) {
      for (std::size_t r = std::max(top, c + 1); r < std::min(top + kLine, rows.last); ++r) {
        square[c * side + r] = square[r * side + c];
      }
    }
  }
}

}  // namespace

Encodings RowViews::encodings() const {
  Encodings all;
  for (const Range row : runs_of(size(), 1)) all.push_back(rows(row));
  return all;
}

SetKernel::SetKernel(const Options& options, std::size_t dimension)
    : options_(options), describer_(options, {.imported_dimension = dimension}, {}) {
  if (options.sigmas.size() != 1) throw io::InputError("--sigma must be one number; search several with GridSearchCV");
}

Vocabulary SetKernel::fit(const RowViews& descriptors, const StopCheck& check) const {
  const FeatureSettings settings(options_, describer_.types()[0]);
  const Matrix raw = raw_sample(descriptors, options_.cluster_sample, options_.seed);
  if (settings.centers > std::max(raw.rows, kCentersAlwaysAllowed)) {
    throw io::InputError("--centers {} is more than the {} descriptors to cluster", settings.centers, raw.rows);
  }
  Vocabulary vocabulary{fit_normalization(raw, settings.scaling, settings.components, 0, one_rank)};
  Matrix sample;
  vocabulary.normalization.apply(raw, sample);
  const Seeds seeds =
      seeds_in(evenly_spaced(sample, seed_pool_size(settings.centers)), settings.centers, options_.seed);
  const auto cluster = [&](FuzzyCMeansState& state, double fuzzifier, int /*attempt*/) {
    fuzzy_c_means(sample, state, {fuzzifier, options_.cluster_iterations}, one_rank, check);
  };
  vocabulary.centers = distinct_centers(seeds, settings.fuzzifier, cluster).state.centers;
  return vocabulary;
}

Matrix SetKernel::encode(const Vocabulary& vocabulary, const RowViews& descriptors, const Indices& offsets,
                         const StopCheck& check) const {
  const Encoder encoder(options_, describer_.types(), {vocabulary});
  Matrix encodings(offsets.size() - 1, encoder.encoding_floats(0, 0));
  const std::vector<Range> chunks = runs_of(encodings.rows, kSetsInChunk);
  parallel_for(chunks.size(), [&](std::size_t number) {
    check();
    io::Shard shard = describer_.empty_shard();
    Description description;
    for (std::size_t set = chunks[number].first; set < chunks[number].last; ++set) {
      describer_.describe(io::SetInMemory(descriptors.rows({offsets[set], offsets[set + 1]}), descriptors.columns),
                          description);
      append_image(shard, /*content=*/0, description);
      encoder.encode({shard, shard.contents.size() - 1}, {0},
                     [&](std::size_t /*feature*/) { return encodings.row(set); });
    }
  });
  return encodings;
}

double SetKernel::sigma(const Vocabulary& vocabulary, const RowViews& encodings) const {
  MatchedDistance distance(options_.kernel.kind, vocabulary.normalization.dimension(), Team());
  distance.add(encodings.encodings());
  return options_.sigmas[0] * distance.value();
}

void SetKernel::gram(const Vocabulary& vocabulary, double sigma, const RowViews& rows, const RowViews& columns,
                     std::span<float> out, const StopCheck& check) const {
  const bool symmetric = std::ranges::equal(rows.values, columns.values);
  const Encodings row_encodings = rows.encodings(), column_encodings = columns.encodings();
  std::vector<std::pair<Range, Range>> tiles;
  for (const Range down : runs_of(rows.size(), kTileSide)) {
    for (const Range across : runs_of(symmetric ? down.last : columns.size(), kTileSide))
      tiles.emplace_back(down, across);
  }
  parallel_for(tiles.size(), [&](std::size_t number) {
    check();
    const auto [down, across] = tiles[number];
    add_gram_block(options_.kernel, {.dimension = vocabulary.normalization.dimension(),
                                     .rows = std::span(row_encodings).subspan(down.first, down.size()),
                                     .columns = std::span(column_encodings).subspan(across.first, across.size()),
                                     .sigmas = std::span(&sigma, 1),
                                     .out = &out[down.first * columns.size() + across.first],
                                     .row_stride = columns.size(),
                                     .lower = symmetric && down.first == across.first});
    if (symmetric) mirror(out, columns.size(), down, across);
  });
  // A Gaussian's values are at most 1.
  if (options_.kernel.local != LocalKernel::kGaussian) require_finite(out);
}

}  // namespace imk
