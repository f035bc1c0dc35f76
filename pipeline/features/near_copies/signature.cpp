#include "pipeline/features/near_copies/signature.hpp"

#include <cmath>
#include <numbers>
#include <opencv2/imgproc.hpp>

#include "pipeline/arrays/multiply.hpp"
#include "pipeline/arrays/reshaping.hpp"

namespace imk {
namespace {

constexpr int kThumbnailSide = 32;
constexpr float kDarkOffset = 8;        // gray levels, so that the logarithm does not blow up the noise in shadows
constexpr float kLeastContrast = 0.5;   // gray levels
constexpr float kFrequencyPower = 1.5;  // a photograph's coefficients fall off with about this power of frequency

// A cosine for each frequency, times a half-sine window that fades the borders, where two shots differ most.
Matrix windowed_cosines() {
  Matrix basis(kSignatureSide, kThumbnailSide);
  for (std::size_t k = 0; k < basis.rows; ++k) {
    for (std::size_t x = 0; x < basis.columns; ++x) {
      const double angle = std::numbers::pi * (static_cast<double>(x) + 0.5) / kThumbnailSide;
      basis.at(k)[x] = static_cast<float>(std::sin(angle) * std::cos(static_cast<double>(k) * angle));
    }
  }
  return basis;
}

// Resizes the height to kThumbnailSide by averaging bands of rows, several times as quickly as cv::INTER_AREA.
template <class Sample>
Matrix band_means(const cv::Mat& rows) {
  Matrix means(kThumbnailSide, rows.cols);
  for (int band = 0; band < kThumbnailSide; ++band) {
    const int top = band * rows.rows, bottom = top + rows.rows;  // in thirty-seconds of a row
    const std::span<float> mean = means.row(band);
    for (int y = top / kThumbnailSide; y * kThumbnailSide < bottom; ++y) {
      const int overlap = std::min(bottom, (y + 1) * kThumbnailSide) - std::max(top, y * kThumbnailSide);
      const float weight = static_cast<float>(overlap) / static_cast<float>(rows.rows);
      const auto* row = rows.ptr<Sample>(y);
      for (std::size_t x = 0; x < mean.size(); ++x) mean[x] += weight * static_cast<float>(row[x]);
    }
  }
  return means;
}

cv::Mat view_of(Matrix& matrix) {
  return {static_cast<int>(matrix.rows), static_cast<int>(matrix.columns), CV_32F, matrix.at(0)};
}

// The thumbnail is transposed: its rows are the image's columns.
Matrix gray_thumbnail(const cv::Mat& pixels) {
  thread_local cv::Mat converted;
  if (pixels.channels() == 3) cv::cvtColor(pixels, converted, cv::COLOR_RGB2GRAY);
  const cv::Mat& gray = pixels.channels() == 3 ? converted : pixels;
  Matrix columns = transpose_of(gray.depth() == CV_8U ? band_means<std::uint8_t>(gray) : band_means<float>(gray));
  return band_means<float>(view_of(columns));
}

Matrix cosine_terms(const Matrix& thumbnail) {
  static const Matrix down = windowed_cosines(), across = transpose_of(down);
  Matrix half, terms;
  multiply(down, thumbnail, half);
  multiply(half, across, terms);
  return terms;
}

Matrix terms_of_white() {
  Matrix white(kThumbnailSide, kThumbnailSide);
  std::ranges::fill(white.values, 1.0F);
  return cosine_terms(white);
}

std::vector<float> frequency_weights() {
  std::vector<float> weights;
  for (std::size_t down = 0; down < kSignatureSide; ++down) {
    for (std::size_t across = 0; across < kSignatureSide; ++across) {
      weights.push_back(std::pow(std::hypot(static_cast<float>(down), static_cast<float>(across)), kFrequencyPower));
    }
  }
  return weights;
}

}  // namespace

std::vector<std::int8_t> signature_of(const cv::Mat& pixels) {
  std::vector<std::int8_t> signature(kSignatureSize);
  if (std::min(pixels.rows, pixels.cols) < static_cast<int>(kSignatureSide)) return signature;
  Matrix thumbnail = gray_thumbnail(pixels);
  const auto [darkest, brightest] = std::ranges::minmax(thumbnail.values);
  if (!(brightest - darkest >= kLeastContrast)) return signature;

  // After the logarithm, a change of exposure only adds a constant image, whose coefficients are subtracted below.
  for (float& level : thumbnail.values) level += kDarkOffset - std::min(0.0F, darkest);
  cv::Mat levels = view_of(thumbnail);
  cv::log(levels, levels);
  static const Matrix white = terms_of_white();
  static const std::vector<float> weights = frequency_weights();
  std::vector<float> terms = cosine_terms(thumbnail).values;
  const float brightness = terms[0] / white.values[0];
  for (std::size_t k = 0; k < kSignatureSize; ++k) {
    // The fourth root keeps a few strong edges from deciding alone.
    const float term = weights[k] * (terms[k] - brightness * white.values[k]);
    terms[k] = std::copysign(std::sqrt(std::sqrt(std::abs(term))), term);
  }
  const float scale = kSignatureLength / std::max(1e-9F, std::sqrt(squared_norm(terms)));
  std::ranges::transform(terms, signature.begin(), [&](float term) { return cv::saturate_cast<schar>(scale * term); });
  return signature;
}

}  // namespace imk
