#include <cmath>
#include <numbers>
#include <numeric>
#include <opencv2/imgproc.hpp>

#include "pipeline/features/classical/dense_grid.hpp"
#include "pipeline/features/classical/descriptors.hpp"

namespace imk {
namespace {

constexpr std::array kScales{0.7, 1.4, 2.8};
// Indices into the result of opponent_jet.
constexpr std::array kColors{0, 5, 11};
constexpr std::array kBrightnessDerivatives{1, 2, 3, 4};
constexpr std::array kColorSlopes{6, 12};

constexpr int kCellOffset = 4;  // from the point, across and down
constexpr double kCellScale = 2.4;
// Added to the sum of a point's edge strengths before dividing by it, so that noise in a flat region is not amplified.
constexpr float kFaint = 0.02F;

// Most derivatives are tiny and a few are huge. Their roots fill the space more evenly.
float signed_root(float value) { return std::copysign(std::sqrt(std::abs(value)), value); }

void write_dense_jet(const Planes& image, cv::Point point, std::span<float> jet) {
  static const std::array filters{JetFilters(kScales[0]), JetFilters(kScales[1]), JetFilters(kScales[2])};
  std::array<std::array<float, kSecondOrderJet>, kScales.size()> scales{};
  for (std::size_t s = 0; s < scales.size(); ++s) scales[s] = opponent_jet(image, point.x, point.y, filters[s]);
  float* out = jet.data();
  for (const int place : kColors) *out++ = scales[0][place];
  for (const auto& scale : scales) {
    for (const int place : kBrightnessDerivatives) *out++ = signed_root(scale[place]);
  }
  for (const int place : kColorSlopes) *out++ = signed_root(scales[1][place]);
}

// For each pixel, the edge strength in each of four directions, averaged over a Gaussian cell around the pixel.
cv::Mat_<cv::Vec4f> edge_cells(const cv::Mat& image) {
  cv::Mat values;
  image.convertTo(values, CV_32F, 1.0 / 255);
  cv::Mat_<float> light, dx, dy;
  cv::transform(values, light, cv::Matx13f::all(1.0F / 3));
  cv::GaussianBlur(light, light, {}, kScales[0]);
  cv::Sobel(light, dx, CV_32F, 1, 0, 1);
  cv::Sobel(light, dy, CV_32F, 0, 1, 1);
  cv::Mat_<cv::Vec4f> edges(image.size());
  constexpr float kDiagonal = 1 / std::numbers::sqrt2_v<float>;
  for (int row = 0; row < image.rows; ++row) {
    for (int column = 0; column < image.cols; ++column) {
      const float gain = 1 / (light(row, column) + kDark), x = gain * dx(row, column), y = gain * dy(row, column);
      const std::array along{x, kDiagonal * (x + y), y, kDiagonal * (y - x)};
      for (int direction = 0; direction < 4; ++direction) {
        // The slope times the fifth power of its cosine with the direction.
        const float cosine_squared = along[direction] * along[direction] / (x * x + y * y + 1e-9F);
        edges(row, column)[direction] = std::abs(along[direction]) * cosine_squared * cosine_squared;
      }
    }
  }
  cv::GaussianBlur(edges, edges, {}, kCellScale);
  return edges;
}

void write_edges(const cv::Mat_<cv::Vec4f>& cells, cv::Point point, std::span<float> edges) {
  float* out = edges.data();
  for (const int down : {-kCellOffset, kCellOffset}) {
    for (const int across : {-kCellOffset, kCellOffset}) {
      const cv::Point middle = point + cv::Point(across, down);
      const cv::Vec4f cell = middle.inside({{}, cells.size()}) ? cells(middle) : cv::Vec4f();
      out = std::copy_n(cell.val, cv::Vec4f::channels, out);
    }
  }
  const float mass = std::accumulate(edges.begin(), edges.end(), kFaint);
  for (float& value : edges) value = std::sqrt(value / mass);
}

void describe_on_grid(const cv::Mat& image, std::size_t max_points, std::size_t dimension, DescriptorSet& out) {
  const auto [size, points] = DenseGrid(image.size(), max_points);
  thread_local cv::Mat scaled;
  thread_local Planes planes;
  cv::resize(image, scaled, size, 0, 0, cv::INTER_AREA);
  planes.assign(scaled);
  const cv::Mat_<cv::Vec4f> cells = dimension == kUprightJet ? edge_cells(scaled) : cv::Mat_<cv::Vec4f>();
  for (const cv::Point& point : points) {
    const auto jet = out.add(dimension, (point.x + 0.5) / size.width, (point.y + 0.5) / size.height);
    write_dense_jet(planes, point, jet);
    if (!cells.empty()) write_edges(cells, point, jet.subspan(kDenseJet));
  }
}

}  // namespace

void describe_dense_jets(const cv::Mat& image, std::size_t max_points, DescriptorSet& out) {
  describe_on_grid(image, max_points, kDenseJet, out);
}

void describe_upright_jets(const cv::Mat& image, std::size_t max_points, DescriptorSet& out) {
  describe_on_grid(image, max_points, kUprightJet, out);
}

}  // namespace imk
