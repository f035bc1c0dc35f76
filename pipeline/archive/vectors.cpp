#include "pipeline/archive/vectors.hpp"

#include <cmath>

#include "io/store/joint_file.hpp"
#include "pipeline/arrays/moments.hpp"
#include "pipeline/arrays/multiply.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/arrays/standardize.hpp"
#include "pipeline/shards/pooled_features.hpp"

namespace imk {
namespace {

constexpr std::size_t kImagesPerRead = 16, kImagesPerWrite = 4096;

using WriteRow = std::function<void(const StoredImage&, float*)>;

// Reads the examples with these numbers on this rank's threads. `row_of` says where an example's row is written.
void read_rows(const Archive& archive, Images numbers, const WriteRow& write,
               const std::function<float*(std::size_t position)>& row_of) {
  const std::vector<Indices> batches = groups_of(archive.store.stored_order(numbers), kImagesPerRead);
  parallel_for(batches.size(), [&](std::size_t batch) {
    archive.store.read(numbers, batches[batch],
                       [&](std::size_t position, const StoredImage& image) { write(image, row_of(position)); });
  });
}

// Collective. Each rank reads a block of the examples, and all get all rows.
Shared<float> shared_rows(const Archive& archive, Images numbers, const WriteRow& write) {
  const Images local = archive.job.world.block(numbers.size()).of(numbers);
  Matrix rows(local.size(), pooled_dimension(archive.store.describer()));
  read_rows(archive, local, write, [&](std::size_t position) { return rows.at(position); });
  return allgather_per_node(archive.job.world, std::move(rows.values));
}

WriteRow plain_rows(const Archive& archive) {
  return [&archive](const StoredImage& image, float* out) {
    std::ranges::copy(pooled_vector(archive.store.describer(), image), out);
  };
}

// Version 1.0 of NumPy's format, with a description of a fixed length.
std::string npy_header(std::size_t rows, std::size_t columns) {
  constexpr char kLength = 118;  // with the ten bytes before it, a multiple of 64
  const std::string fields =
      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {})}}", rows, columns);
  return fmt::format("\x93NUMPY{}{:<{}}\n", std::string{1, 0, kLength, 0}, fields, kLength - 1);
}

}  // namespace

void export_vectors(const Archive& archive, const io::Path& path) {
  const std::size_t dimension = pooled_dimension(archive.store.describer());
  io::write_joint_text(archive.job.world, path, npy_header(archive.list.size(), dimension), [&](const auto& add) {
    for (const Range run : runs_of(archive.examples.size(), kImagesPerWrite)) {
      Matrix rows(run.size(), dimension);
      std::ranges::fill(rows.values, NAN);
      Indices numbers;
      for (const io::Entry& example : std::span(archive.examples).subspan(run.first, run.size())) {
        if (example.problem.empty()) numbers.push_back(example.number);
      }
      const std::size_t first = archive.examples[run.first].number;
      read_rows(archive, numbers, plain_rows(archive), [&](std::size_t k) { return rows.at(numbers[k] - first); });
      add(as_chars(std::as_bytes(std::span(rows.values))));
    }
  });
}

Directions::Directions(const Archive& archive, Images sample) : archive_(archive) {
  const Shared<float> rows = shared_rows(archive, sample, plain_rows(archive));
  Moments moments = moments_of(rows, rows.size() / sample.size());
  means_ = std::move(moments.means);
  for (const float deviation : moments.deviations) factors_.push_back(deviation > 0 ? 1 / deviation : 0);
}

void Directions::write(const StoredImage& image, float* out) const {
  constexpr float kMostDeviations = 8;  // so that a component which hardly varies in the sample cannot dominate
  standardize(pooled_vector(archive_.store.describer(), image).data(), means_, factors_.data(), kMostDeviations, out);
  const std::span row(out, dimension());
  const float length = std::sqrt(squared_norm(row));
  for (float& value : row) value = length > 0 ? value / length : 0;
}

Matrix Directions::of(const io::Shard& images) const {
  Matrix rows(images.contents.size(), dimension());
  for (std::size_t slot = 0; slot < rows.rows; ++slot) {
    if (images.reasons[slot].empty()) write({images, slot}, rows.at(slot));
  }
  return rows;
}

Shared<float> Directions::of(Images numbers) const {
  return shared_rows(archive_, numbers, std::bind_front(&Directions::write, this));
}

Matrix cosines(std::span<const float> left, const Matrix& right) {
  Matrix columns(right.columns, right.rows), products(left.size() / right.columns, right.rows);
  for (std::size_t r = 0; r < right.rows; ++r) {
    for (std::size_t k = 0; k < right.columns; ++k) columns.at(k)[r] = right.at(r)[k];
  }
  multiply({.rows = products.rows,
            .depth = right.columns,
            .columns = products.columns,
            .left = as_stored(left.data(), right.columns),
            .right = {columns.values.data(), columns.columns},
            .out = {products.values.data(), products.columns}});
  return products;
}

}  // namespace imk
