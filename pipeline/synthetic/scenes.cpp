#include "pipeline/synthetic/scenes.hpp"

#include <array>
#include <numbers>
#include <opencv2/imgproc.hpp>

#include "pipeline/arrays/random.hpp"

namespace imk {
namespace {

constexpr int kObjectShapes = 40, kClutterShapes = 10, kOutlineCorners = 7;

cv::Scalar random_color(Random& random) {
  return {random.uniform(20, 235), random.uniform(20, 235), random.uniform(20, 235)};
}

// A disc, a box or a stroke, about `reach` pixels across.
void draw_shape(cv::Mat& image, const cv::Scalar& color, double reach, Random& random) {
  const cv::Point2d at{random.uniform(0, image.cols), random.uniform(0, image.rows)};
  const cv::Point2d to = at + cv::Point2d{random.uniform(-reach, reach), random.uniform(-reach, reach)};
  const std::size_t kind = random.below(3);
  if (kind == 0) cv::circle(image, at, cvRound(cv::norm(to - at) / 2), color, cv::FILLED);
  if (kind == 1) cv::rectangle(image, cv::Point(at), cv::Point(to), color, cv::FILLED);
  if (kind == 2) cv::line(image, at, to, color, std::max(1, cvRound(reach / 6)));
}

}  // namespace

SyntheticObject::SyntheticObject(std::size_t label, cv::Size image_size, std::uint64_t seed)
    : size_(image_size), seed_(Random(seed, label).next()) {
  Random random(seed_);
  const int side = std::max(8, std::min(size_.width, size_.height));
  const std::array palette{random_color(random), random_color(random), random_color(random), random_color(random)};
  texture_ = cv::Mat(side, side, CV_8UC3, palette[0]);
  for (int i = 0; i < kObjectShapes; ++i) {
    draw_shape(texture_, palette.at(random.below(palette.size())), side / 4.0, random);
  }
  std::vector<cv::Point> corners;
  for (int i = 0; i < kOutlineCorners; ++i) {
    const double angle = 2 * std::numbers::pi * i / kOutlineCorners, radius = random.uniform(0.36, 0.5) * side;
    corners.emplace_back(cvRound(side / 2.0 + radius * std::cos(angle)),
                         cvRound(side / 2.0 + radius * std::sin(angle)));
  }
  outline_ = cv::Mat::zeros(side, side, CV_8U);
  cv::fillPoly(outline_, corners, 255);
}

cv::Mat SyntheticObject::picture(std::size_t number) const {
  Random random(seed_, number + 1);
  cv::Mat image(size_, CV_8UC3, random_color(random)), object, mask;
  for (int i = 0; i < kClutterShapes; ++i) draw_shape(image, random_color(random), texture_.cols / 3.0, random);

  const float middle = static_cast<float>(texture_.cols) / 2;
  const double degrees = random.uniform(-180, 180);
  cv::Mat pose = cv::getRotationMatrix2D({middle, middle}, degrees, random.uniform(0.65, 1));
  pose.at<double>(0, 2) += random.uniform(0.38, 0.62) * size_.width - middle;
  pose.at<double>(1, 2) += random.uniform(0.38, 0.62) * size_.height - middle;
  cv::warpAffine(texture_, object, pose, size_, cv::INTER_LINEAR, cv::BORDER_REPLICATE);
  cv::warpAffine(outline_, mask, pose, size_, cv::INTER_NEAREST);
  object.copyTo(image, mask);

  const double light = random.uniform(0.7, 1.15), slant = random.uniform(-0.3, 0.3);
  const cv::Vec3d tint{random.uniform(0.92, 1.08), random.uniform(0.92, 1.08), random.uniform(0.92, 1.08)};
  for (int y = 0; y < image.rows; ++y) {
    for (int x = 0; x < image.cols; ++x) {
      auto& pixel = image.at<cv::Vec3b>(y, x);
      const double gain = light + slant * (static_cast<double>(x) / image.cols - 0.5), noise = random.uniform(-6, 6);
      for (int c = 0; c < 3; ++c) pixel[c] = cv::saturate_cast<uchar>(pixel[c] * gain * tint[c] + noise);
    }
  }
  return image;
}

}  // namespace imk
