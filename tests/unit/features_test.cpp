#include <algorithm>
#include <cmath>
#include <opencv2/imgproc.hpp>

#include "pipeline/features/classical/color_harris.hpp"
#include "pipeline/features/extractor.hpp"
#include "pipeline/synthetic/scenes.hpp"
#include "tests/unit/support.hpp"

namespace imk {
namespace {

cv::Mat scene() { return SyntheticObject(0, {157, 103}, 5).picture(0); }

FeatureType type_named(std::string_view name) { return extractor_kind(name).make({.band_count = 3})->types()[0]; }

DescriptorSet described(std::string_view type, const cv::Mat& image, std::size_t max_points) {
  DescriptorSet set;
  std::vector<cv::Mat> bands;
  cv::split(image, bands);
  extractor_kind(type).make({.max_points = max_points, .band_count = 3})->describe({image, bands}, {&set, 1});
  return set;
}

// The response by whole-image filters in double precision.
cv::Mat plain_harris(const cv::Mat& image) {
  cv::Mat values, dx, dy;
  image.convertTo(values, CV_64F, 1.0 / 255);
  cv::copyMakeBorder(values, values, 8, 8, 8, 8, cv::BORDER_REFLECT_101);
  const cv::Mat smooth = cv::getGaussianKernel(9, 1.5),
                slope = smooth.mul(cv::Mat_<double>{-4, -3, -2, -1, 0, 1, 2, 3, 4}) / 1.5;
  cv::sepFilter2D(values, dx, CV_64F, slope, smooth);
  cv::sepFilter2D(values, dy, CV_64F, smooth, slope);
  const auto pooled = [](const cv::Mat& products) {
    cv::Mat sum;
    cv::transform(products, sum, cv::Matx13d(1, 1, 1));
    cv::GaussianBlur(sum, sum, {13, 13}, 2.1);
    return sum;
  };
  const cv::Mat a = pooled(dx.mul(dx)), b = pooled(dx.mul(dy)), c = pooled(dy.mul(dy));
  return cv::Mat(a.mul(c) - b.mul(b) - 0.04 * (a + c).mul(a + c))(cv::Rect(8, 8, image.cols, image.rows));
}

void expect_the_plain_peaks(const cv::Mat& image) {
  const cv::Mat response = plain_harris(image).clone();
  cv::Mat tallest;
  cv::dilate(response, tallest, cv::Mat::ones(5, 5, CV_8U));
  const cv::Mat peaks = (response >= tallest) & (response > 1e-12);
  on_every_instruction_set([&] {
    Planes planes;
    planes.assign(image);
    std::vector<Corner> corners;
    color_harris(planes, 10000, corners);
    EXPECT_EQ(corners.size(), cv::countNonZero(peaks(cv::Rect(4, 4, image.cols - 8, image.rows - 8))));
    ASSERT_GT(corners.size(), 50);
    for (const Corner& corner : corners) {
      ASSERT_TRUE(peaks.at<uchar>(corner.y, corner.x));
      ASSERT_NEAR(corner.response / response.at<double>(corner.y, corner.x), 1, 1e-2);
    }
  });
}

TEST(ColorHarris, FindsThePeaksOfThePlainResponse) { expect_the_plain_peaks(scene()); }

// The heights leave the last band of rows short by each amount.
TEST(ColorHarris, FindsEachPeakOnceWhereTheStripsOfAWideImageMeet) {
  for (const cv::Size size : {cv::Size(384, 200), cv::Size(385, 201), cv::Size(761, 202), cv::Size(800, 203)}) {
    cv::Mat noise(size, CV_8UC3), floats;
    cv::RNG(size.height).fill(noise, cv::RNG::UNIFORM, 0, 256);
    expect_the_plain_peaks(noise);
    noise.convertTo(floats, CV_32F);
    expect_the_plain_peaks(floats);
  }
}

TEST(Jets, StayTheSameWhenTheImageIsTurned) {
  cv::Mat turned;
  cv::rotate(scene(), turned, cv::ROTATE_90_CLOCKWISE);
  for (const char* type : {"jets", "jets2"}) {
    const DescriptorSet before = described(type, scene(), 50), after = described(type, turned, 50);
    ASSERT_EQ(before.values.size(), 50 * type_named(type).dimension);
    ASSERT_EQ(after.values.size(), before.values.size());
    for (std::size_t i = 0; i < before.values.size(); ++i) ASSERT_NEAR(before.values[i], after.values[i], 1e-4);
    for (std::size_t i = 0; i < before.positions.size(); i += 2) {
      ASSERT_NEAR(after.positions[i], -before.positions[i + 1], 1e-6);
      ASSERT_NEAR(after.positions[i + 1], before.positions[i], 1e-6);
    }
  }
}

TEST(Jets, OfARampAreItsColorAndSlope) {
  cv::Mat ramp(31, 31, CV_8UC3);
  ramp.forEach<cv::Vec3b>([](cv::Vec3b& pixel, const int* at) { pixel = cv::Vec3i(4 * at[1], 200 - 4 * at[1], 51); });
  const DescriptorSet set = described("jets2", ramp(cv::Rect(0, 11, 31, 8)), 5);  // too low to hold a Harris point
  EXPECT_TRUE(set.no_points);
  const double slope = 2 * 4.0 / 255;  // the scale times the rise per pixel
  const std::vector<double> expected{60 / 255.0, 140 / 255.0, 0.2, slope, slope, 0, -slope, 0, 0,
                                     0,          0,           0,   0,     0,     0, 0,      0};
  ASSERT_EQ(set.values.size(), expected.size());
  for (std::size_t i = 0; i < expected.size(); ++i) EXPECT_NEAR(set.values[i], expected[i], 1e-3) << i;
}

TEST(Features, GiveFromOneToTheMostFiniteDescriptorsForAnyImage) {
  std::vector images{scene(), cv::Mat(40, 40, CV_8UC3, cv::Scalar::all(0))};
  for (const cv::Size size : {cv::Size(1, 1), {2, 3}, {640, 1}, {1, 640}, {9, 9}, {28, 28}}) {
    cv::resize(scene(), images.emplace_back(), size);
  }
  scene().convertTo(images.emplace_back(), CV_32F);
  for (const ExtractorKind& kind : extractor_kinds()) {
    if (kind.name == "network") continue;  // which the end-to-end tests build
    const FeatureType type = type_named(kind.name);
    for (const cv::Mat& image : images) {
      for (const std::size_t most : {1, 7, 300}) {
        const DescriptorSet set = described(type.name, image, most);
        const std::size_t count = set.positions.size() / 2;
        ASSERT_TRUE(count >= 1 && count <= most) << type.name << " " << image.size() << " gave " << count;
        ASSERT_EQ(set.values.size(), count * type.dimension);
        ASSERT_TRUE(
            std::all_of(set.values.begin(), set.values.end(), [](float value) { return std::isfinite(value); }));
      }
    }
  }
}

TEST(DenseSift, AVerticalEdgeFillsOneOrientationAtUnitLength) {
  cv::Mat edge(64, 64, CV_8UC3, cv::Scalar::all(0));
  edge.colRange(32, 64) = cv::Scalar::all(255);
  const DescriptorSet set = described("dense-sift", edge, 1);
  EXPECT_NEAR(squared_norm(set.values), 1, 0.1);
  for (std::size_t i = 0; i < set.values.size(); ++i) EXPECT_TRUE(i % 8 == 0 || set.values[i] < 0.01) << i;
}

TEST(Normalization, CentersAndScalesToTotalVarianceOneAtAnyMagnitude) {
  Random random(1);
  for (const Scaling scaling : {Scaling::kPerDimension, Scaling::kPca, Scaling::kWhole}) {
    for (const double magnitude : {1e-12, 1.0, 1e12}) {
      Matrix raw = random_matrix(1300, 7, random, magnitude), rows;
      for (std::size_t r = 0; r < raw.rows; ++r) {
        raw.at(r)[0] = static_cast<float>(3 * magnitude);  // constant
        raw.at(r)[1] *= 5;
        raw.at(r)[6] = 0.25;
      }
      fit_normalization(raw, scaling, 3, 2, one_rank).apply(raw, rows);
      ASSERT_EQ(rows.columns, scaling == Scaling::kPca ? 5 : 7);
      std::vector<double> means(rows.columns - 2), variances(means);
      for (std::size_t i = 0; i < rows.rows * means.size(); ++i) {
        const double value = rows.at(i / means.size())[i % means.size()];
        means[i % means.size()] += value / 1300;
        variances[i % means.size()] += value * value / 1300;
      }
      for (const double mean : means) EXPECT_NEAR(mean, 0, 1e-5);
      EXPECT_NEAR(cv::sum(variances)[0], 1, 1e-4);
      EXPECT_NEAR(*std::max_element(variances.begin(), variances.end()),
                  scaling == Scaling::kPerDimension ? 0.25 : 0.91, 0.03);
      EXPECT_EQ(rows.row(0).back(), 0.5);
    }
  }
}

}  // namespace
}  // namespace imk
