#include "pipeline/gram/feature_map.hpp"

#include "pipeline/arrays/parallel.hpp"
#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/runtime/progress.hpp"
#include "pipeline/svm/linear/rounded_rows.hpp"

namespace imk {
namespace {

// The constant has a segment to itself, since it is far larger than any other feature.
constexpr std::size_t kFirstLandmarkColumn = kSegment;
constexpr std::size_t kClassesPerTask = 48;

}  // namespace

KernelTerms pooled_terms(const Encoder& encoder, KernelTerms terms) {
  std::erase_if(terms, [&](const KernelTerm& term) { return encoder.vocabularies()[term.feature].centers.rows > 1; });
  return terms;
}

FeatureMap::FeatureMap(const Workspace& workspace, const Encoder& encoder, KernelTerms terms,
                       const Landmarks& landmarks)
    : encoder_(encoder),
      terms_(std::move(terms)),
      pooled_terms_(pooled_terms(encoder, terms_)),
      whole_(workspace, encoder, landmarks.whole, features_of(terms_)),
      pooled_(workspace, encoder, landmarks.pooled, features_of(pooled_terms_)),
      whole_count_(landmarks.whole.size()),
      count_(whole_count_ + landmarks.pooled.size()),
      typical_{0, std::min(whole_count_, LandmarkFactor::kPanel)},
      memory_(workspace.job.world, count_ + LandmarkFactor::floats_for(count_)),
      factor_(memory_.values().subspan(count_), count_) {
  Job& job = workspace.job;
  const auto timer = job.time("gram");
  Progress progress(job, "factoring the landmarks", divide_up(count_, LandmarkFactor::kPanel));
  std::int64_t panels = 0;
  const auto meet = [&] {
    memory_.publish();
    progress.show(++panels);
    stop_if_asked();
  };
  const auto gram = [&](Range columns, Strided<float> out) {
    write_gram(columns, out);
    progress.advance(0);
  };
  factor_.compute(gram, {.member = job.world.node_rank(), .size = job.world.node_size(), .meet = meet});

  columns_ = round_up(kFirstLandmarkColumn + count_, kSegment);
  for (const KernelTerm& term : terms_) {
    linear_.push_back(linear_part(term, columns_));
    columns_ += encoder.vocabularies()[term.feature].centers.rows * encoder.dimension(term.feature);
  }
  columns_ = round_up(columns_, kSegment);
}

// For a wide sigma, the linear part of the Gaussian is the dot product over sigma^2. For a narrow sigma that would
// exceed the kernel, so the variance of the selected descriptors is added to sigma^2.
FeatureMap::Linear FeatureMap::linear_part(const KernelTerm& term, std::size_t first_column) const {
  const auto encodings = std::span(whole_.views().features[term.feature]).first(typical_.size());
  const std::size_t width = encoder_.dimension(term.feature) + 1, centers = encodings[0].size() / width;
  Linear linear{first_column, std::vector<float>(encodings[0].size())};
  for (const Encoding& encoding : encodings)
    std::ranges::transform(linear.mean, encoding, linear.mean.begin(), std::plus<>());
  double variance = 0;
  for (float& value : linear.mean) value /= static_cast<float>(encodings.size());
  for (std::size_t first = 0; first < linear.mean.size(); first += width) {
    const float half_square = std::exchange(linear.mean[first + width - 1], 0);  // the mean of -|x|^2 / 2
    variance +=
        (-2 * half_square - squared_norm(std::span(linear.mean).subspan(first, width))) / static_cast<double>(centers);
  }
  const Kernel& kernel = encoder_.kernel();
  const double slope =
      kernel.local == LocalKernel::kGaussian ? 1 / (std::pow(term.sigmas[0], 2) + std::max(0.0, variance)) : 1;
  linear.scale = static_cast<float>(std::sqrt(slope * term.weight / (kernel.raw ? 1 : static_cast<double>(centers))));
  return linear;
}

std::vector<float> FeatureMap::kernel_values(std::size_t count, const KernelTerms& terms, const Encoded& encodings,
                                             Range images) const {
  std::vector<float> values =
      encoder_.block(terms, whole_.views(), {0, std::min(count, whole_count_)}, encodings, images);
  if (count <= whole_count_) return values;
  const std::vector<float> more =
      encoder_.block(pooled_terms_, pooled_.views(), {0, count - whole_count_}, encodings, images);
  values.insert(values.end(), more.begin(), more.end());
  return values;
}

// Writes some columns of the landmarks' Gram matrix. Any value that involves a pooled landmark has only pooled terms.
void FeatureMap::write_gram(Range columns, Strided<float> out) const {
  const auto write = [&](const KernelTerms& terms, const ReplicatedEncodings& encodings, Range part,
                         std::size_t first_column) {
    const std::vector<float> values = kernel_values(columns.last, terms, encodings.views(), part);
    for (std::size_t row = 0; row < columns.last; ++row) {
      std::copy_n(&values[row * part.size()], part.size(), out.values + row * out.stride + first_column);
    }
  };
  const std::size_t middle = std::clamp(whole_count_, columns.first, columns.last);
  if (middle > columns.first) write(terms_, whole_, {columns.first, middle}, 0);
  if (middle < columns.last) {
    write(pooled_terms_, pooled_, {middle - whole_count_, columns.last - whole_count_}, middle - columns.first);
  }
  for (std::size_t c = 0; c < columns.size(); ++c) {
    float sum = 0;
    for (std::size_t row = 0; row < typical_.size(); ++row) sum += out.values[row * out.stride + c];
    memory_.values()[columns.first + c] = sum / static_cast<float>(typical_.size());
  }
}

Matrix FeatureMap::features(const Encoded& encodings, Range images) const {
  Matrix values(0, images.size());
  values.values = kernel_values(count_, terms_, encodings, images);
  for (std::size_t landmark = 0; landmark < count_; ++landmark) {
    const float mean = memory_.values()[landmark];
    for (float& value : values.row(landmark)) value -= mean;
  }
  values.rows = factor_.size();
  values.values.resize(values.rows * values.columns);
  factor_.to_features(values);
  values = transpose_of(values);

  Matrix rows(images.size(), columns_);
  for (std::size_t r = 0; r < rows.rows; ++r) {
    rows.at(r)[0] = 1;
    std::copy_n(values.at(r), count_, rows.at(r) + kFirstLandmarkColumn);
    for (std::size_t t = 0; t < terms_.size(); ++t) {
      const auto& [first_column, mean, scale] = linear_[t];
      const Encoding encoding = encodings.features[terms_[t].feature][images.first + r];
      const std::size_t dimension = encoder_.dimension(terms_[t].feature);
      float* out = rows.at(r) + first_column;
      for (std::size_t first = 0; first < encoding.size(); first += dimension + 1, out += dimension) {
        for (std::size_t k = 0; k < dimension; ++k) out[k] = scale * (encoding[first + k] - mean[first + k]);
      }
    }
  }
  return rows;
}

SvmSet FeatureMap::svms(const Matrix& weights) const {
  SvmSet svms{.biases = std::vector<float>(weights.rows)};
  for (std::size_t t = 0; t < terms_.size(); ++t) {
    const bool pooled = std::ranges::count(features_of(pooled_terms_), terms_[t].feature) > 0;
    svms.reach.push_back(pooled ? count_ : whole_count_);
    svms.linear.emplace_back(weights.rows, linear_[t].mean.size());
  }
  Matrix coefficients(weights.rows, count_);
  const auto tasks = runs_of(weights.rows, kClassesPerTask);
  parallel_for(tasks.size(), [&](std::size_t task) {
    const auto [first, last] = tasks[task];
    Matrix solved(last - first, factor_.size());
    for (std::size_t c = first; c < last; ++c)
      std::copy_n(weights.at(c) + kFirstLandmarkColumn, count_, solved.at(c - first));
    solved = transpose_of(solved);
    factor_.to_coefficients(solved);
    solved = transpose_of(solved);
    for (std::size_t c = first; c < last; ++c) {
      std::copy_n(solved.at(c - first), count_, coefficients.at(c));
      double bias = weights.at(c)[0] - dot_product(coefficients.row(c), memory_.values().first(count_));
      for (std::size_t t = 0; t < terms_.size(); ++t) {
        const std::size_t dimension = encoder_.dimension(terms_[t].feature);
        const std::span<float> encoding = svms.linear[t].row(c);
        const float* linear = weights.at(c) + linear_[t].first_column;
        for (std::size_t at = 0; at < encoding.size(); at += dimension + 1, linear += dimension) {
          for (std::size_t k = 0; k < dimension; ++k) encoding[at + k] = linear_[t].scale * linear[k];
        }
        bias -= dot_product(encoding, linear_[t].mean);
      }
      svms.biases[c] = static_cast<float>(bias);
    }
  });
  svms.coefficients = Coefficients::of(coefficients);
  return svms;
}

}  // namespace imk
