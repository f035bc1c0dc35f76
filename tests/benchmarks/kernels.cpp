// The hot loops on one core, at the sizes that tests/benchmarks/run.py gives the peers.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tests/benchmarks/kernels.cpp"
#include <hwy/foreach_target.h>

#include "pipeline/arrays/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace imk::HWY_NAMESPACE {

// Independent chains of multiply-adds that touch no memory. Returns the FLOPs.
double fma_chains(float* value) {
  constexpr std::size_t kSteps = 100000;
  const Vector factor = splat(*value);
  Tile<2> chains;
  IMK_FOR_TILE(r, v, 2) chains.at[r][v] = splat(static_cast<float>(2 * r + v));
  for (std::size_t step = 0; step < kSteps; ++step) {
    IMK_FOR_TILE(r, v, 2) chains.at[r][v] = hn::MulAdd(factor, factor, chains.at[r][v]);
  }
  IMK_FOR_TILE(r, v, 2)* value += 1e-30F * sum_of(chains.at[r][v]);
  return 2.0 * kSteps * kTileRows * 2 * kLanes;
}

}  // namespace imk::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include <benchmark/benchmark.h>

#include "pipeline/arrays/parallel.hpp"
#include "pipeline/arrays/random.hpp"
#include "pipeline/cluster/fuzzy_c_means.hpp"
#include "pipeline/gram/tiled_gram.hpp"
#include "pipeline/kernels/gram.hpp"
#include "pipeline/kernels/selection.hpp"

namespace imk {

HWY_EXPORT(fma_chains);

namespace {

Matrix random_matrix(std::size_t rows, std::size_t columns) {
  static Random random(0);
  Matrix matrix(rows, columns);
  const double reach = std::sqrt(3 / static_cast<double>(columns));
  for (float& value : matrix.values) value = static_cast<float>(random.uniform(-reach, reach));
  return matrix;
}

void fma_peak(benchmark::State& state) {
  float value = 0.5;
  double flops = 0;
  while (state.KeepRunning()) flops = HWY_DYNAMIC_DISPATCH(fma_chains)(&value);
  state.counters["flops"] = flops;
}

// The lower triangle, in the pipeline's tiles. The arguments are images, vectors an image, dimensions and sigmas.
void gram(benchmark::State& state, KernelKind kind) {
  const auto size = [&](std::size_t argument) { return static_cast<std::size_t>(state.range(argument)); };
  Matrix storage(size(0), encoding_size(size(1), size(2)));
  Encodings encodings;
  for (std::size_t i = 0; i < storage.rows; ++i) {
    write_encoding(random_matrix(size(1), size(2)), storage.row(i));
    encodings.emplace_back(storage.row(i));
  }
  const std::vector<double> sigmas{1, 2, 4, 0.5, 0.25};
  const auto part = [&](Range range) { return std::span(encodings).subspan(range.first, range.size()); };
  while (state.KeepRunning()) {
    for (const GramTile& tile : lower_tiles(encodings.size(), kind)) {
      std::vector<float> out(size(3) * tile.area());
      add_gram_block({kind}, {size(2), part(tile.rows), part(tile.columns), std::span(sigmas).first(size(3)),
                              out.data(), tile.columns.size(), tile.area(), 1, tile.diagonal()});
      benchmark::DoNotOptimize(out.data());
    }
  }
}

void fcm_iteration(benchmark::State& state) {
  set_thread_count(1);
  const Matrix points = random_matrix(65536, 19), centers = random_matrix(256, 19);
  while (state.KeepRunning()) {
    FuzzyCMeansState progress{centers};
    fuzzy_c_means(points, progress, {1.15, 1}, one_rank);
  }
}

void selection(benchmark::State& state) {
  const Selector selector(random_matrix(256, 19), 5);
  std::vector<Matrix> sets(100);  // many, so that the branch predictor cannot learn one
  for (Matrix& set : sets) set = random_matrix(300, 19);
  Matrix selected;
  for (std::size_t i = 0; state.KeepRunning(); ++i) selector.select(sets[i % sets.size()], selected);
}

BENCHMARK(fma_peak);
BENCHMARK_CAPTURE(gram, im, KernelKind::kIntermediate)->ArgsProduct({{1536}, {80}, {8, 19, 128}, {1, 5}});
BENCHMARK_CAPTURE(gram, im, KernelKind::kIntermediate)->ArgsProduct({{1536}, {256}, {19}, {1, 5}});
BENCHMARK_CAPTURE(gram, matching, KernelKind::kMatching)->Args({48, 300, 8, 1});
BENCHMARK(fcm_iteration);
BENCHMARK(selection);

}  // namespace
}  // namespace imk

BENCHMARK_MAIN();
#endif
