#include <cmath>
#include <opencv2/imgproc.hpp>

#include "pipeline/features/classical/descriptors.hpp"

namespace imk {
namespace {

constexpr std::size_t kValuesPerBand = 3;
constexpr double kSmallestCell = 4;  // pixels
constexpr double kWhite = 255;

cv::Size grid_for(cv::Size image, std::size_t max_points) {
  constexpr double kGrowth = 1.02;
  for (double cell = kSmallestCell;; cell *= kGrowth) {
    const cv::Size grid(std::max(1, cvRound(image.width / cell)), std::max(1, cvRound(image.height / cell)));
    if (static_cast<std::size_t>(grid.area()) <= max_points) return grid;
  }
}

cv::Mat_<double> cell_means(const cv::Mat& values, cv::Size grid) {
  cv::Mat means;
  cv::resize(values, means, grid, 0, 0, cv::INTER_AREA);
  return means;
}

class SpectralExtractor : public Extractor {
 public:
  explicit SpectralExtractor(const ExtractorSettings& settings)
      : type_{.name = "spectral",
              .extractor = "spectral",
              .dimension = kValuesPerBand * settings.band_count,
              .scaling = Scaling::kPerDimension,
              .max_points = settings.max_points,
              .reducible = true} {}

  [[nodiscard]] std::vector<FeatureType> types() const override { return {type_}; }

  void describe(const Pixels& image, std::span<DescriptorSet> out) const override {
    const cv::Size grid = grid_for(image.bands[0].size(), type_.max_points);
    for (int y = 0; y < grid.height; ++y) {
      for (int x = 0; x < grid.width; ++x) out[0].add(type_.dimension, (x + 0.5) / grid.width, (y + 0.5) / grid.height);
    }
    for (std::size_t band = 0; band < image.bands.size(); ++band) {
      write_band(image.bands[band], grid, &out[0].values[kValuesPerBand * band]);
    }
  }

 private:
  void write_band(const cv::Mat& band, cv::Size grid, float* descriptor) const {
    thread_local cv::Mat values, across, down;
    band.convertTo(values, CV_64F, 1 / kWhite);
    const double level = cv::mean(values)[0];
    values -= level;  // so that the squares do not cancel the digits of a small variance
    cv::Sobel(values, across, CV_64F, 1, 0, 1);
    cv::Sobel(values, down, CV_64F, 0, 1, 1);
    const auto means = cell_means(values, grid), squares = cell_means(values.mul(values), grid);
    const auto gradients = cell_means(across.mul(across) + down.mul(down), grid);
    for (int cell = 0; cell < grid.area(); ++cell, descriptor += type_.dimension) {
      descriptor[0] = static_cast<float>(level + means(cell));
      descriptor[1] = static_cast<float>(std::sqrt(std::max(0.0, squares(cell) - means(cell) * means(cell))));
      descriptor[2] = static_cast<float>(std::sqrt(gradients(cell)));
    }
  }

  FeatureType type_;
};

}  // namespace

std::unique_ptr<Extractor> make_spectral_extractor(const ExtractorSettings& settings) {
  return std::make_unique<SpectralExtractor>(settings);
}

}  // namespace imk
