#include "io/image/scale.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <opencv2/imgproc.hpp>

#include "io/error.hpp"

namespace imk::io {
namespace {

constexpr double kWhite = 255, kWidening = 257;
constexpr int kSampledSide = 256;
// The fractions that are ignored as outliers at each end: of an image's pixels, and of a corpus's images.
constexpr double kPixelTail = 0.001, kImageTail = 0.02;
constexpr std::size_t kFewImages = 10;  // with fewer images, none is ignored
// An extreme value counts as a no-data marker if its gap to the other values exceeds this fraction of their span, and
// the band has more than kLeastLevels distinct values.
constexpr double kNoDataGap = 0.75;
constexpr std::size_t kLeastLevels = 16, kMostNoDataValues = 3;
// A corpus that fills this much of a usual range gets that range, so that its images look as they do in other programs.
constexpr double kFilledShare = 0.7;
constexpr std::array kUsualWhites{1.0, 255.0, 1023.0, 4095.0, 16383.0, 65535.0};

constexpr ValueRange kNoValues{NAN, NAN};

// Evenly spaced pixels, at most kSampledSide each way.
cv::Mat sampled(const cv::Mat& band) {
  cv::Mat few, values;
  cv::resize(band, few, {std::min(band.cols, kSampledSide), std::min(band.rows, kSampledSide)}, 0, 0,
             cv::INTER_NEAREST);
  few.convertTo(values, CV_32F);
  return values;
}

bool is_usual_no_data(float value) {
  constexpr float kHuge = 1e30F;  // many programs mark no data with the lowest or highest float
  return !(std::abs(value) < kHuge) || value == -9999 || value == -99999 || value == INT16_MIN;
}

// The range of `levels`, which are ascending and distinct, without the no-data markers at either end.
ValueRange without_no_data(std::span<const float> levels) {
  for (std::size_t round = 0; round < kMostNoDataValues && levels.size() > kLeastLevels; ++round) {
    const std::size_t last = levels.size() - 1;
    const double widest_gap = kNoDataGap * (levels[last - 1] - levels[1]);
    const bool high = levels[last] - levels[last - 1] > widest_gap, low = levels[1] - levels[0] > widest_gap;
    if (high) levels = levels.first(last);
    if (low) levels = levels.subspan(1);
  }
  return {levels.front(), levels.back()};
}

ValueRange band_extremes(const cv::Mat& band) {
  cv::Mat_<float> pixels = sampled(band);
  std::vector<float> values;
  std::remove_copy_if(pixels.begin(), pixels.end(), std::back_inserter(values), is_usual_no_data);
  if (values.empty()) return kNoValues;
  std::sort(values.begin(), values.end());
  const float median = values[values.size() / 2];
  values.erase(std::unique(values.begin(), values.end()), values.end());
  const ValueRange data = without_no_data(values);

  // A 3 x 3 median filter removes hot and dead pixels, and keeps small objects.
  const auto is_no_data = [&](float value) {
    return is_usual_no_data(value) || value < data.black || value > data.white;
  };
  const auto stand_in = static_cast<float>(std::clamp<double>(median, data.black, data.white));
  cv::Mat_<float> filled = pixels.clone(), smooth;
  std::replace_if(filled.begin(), filled.end(), is_no_data, stand_in);
  cv::medianBlur(filled, smooth, 3);
  values.clear();
  for (int i = 0; i < static_cast<int>(pixels.total()); ++i) {
    if (!is_no_data(pixels(i))) values.push_back(smooth(i));
  }
  const auto tail = static_cast<std::ptrdiff_t>(kPixelTail * static_cast<double>(values.size()));
  std::nth_element(values.begin(), values.begin() + tail, values.end());
  const float darkest = values.begin()[tail];
  std::nth_element(values.begin(), values.end() - 1 - tail, values.end());
  return {darkest, values.end()[-1 - tail]};
}

// Drops the ranges without data. A constant image or band is often a fill value, so flat ranges are dropped too, unless
// all ranges are flat.
std::vector<ValueRange> informative(std::vector<ValueRange> ranges) {
  std::erase_if(ranges, [](const ValueRange& range) { return std::isnan(range.black); });
  const auto flat = [](const ValueRange& range) { return range.span() == 0; };
  if (!std::all_of(ranges.begin(), ranges.end(), flat)) std::erase_if(ranges, flat);
  return ranges;
}

// The range that covers all `ranges`, except for the `outliers` most extreme values at each end.
ValueRange envelope(const std::vector<ValueRange>& ranges, std::size_t outliers) {
  if (ranges.empty()) return kNoValues;
  std::vector<double> blacks, whites;
  for (const ValueRange& range : ranges) {
    blacks.push_back(range.black);
    whites.push_back(range.white);
  }
  std::sort(blacks.begin(), blacks.end());
  std::sort(whites.begin(), whites.end(), std::greater<>());
  return {blacks[outliers], whites[outliers]};
}

cv::Mat narrowed(const cv::Mat& widened) {
  cv::Mat bytes;
  widened.convertTo(bytes, CV_8U, 1 / kWidening);
  return bytes;
}

}  // namespace

ValueRange robust_extremes(std::span<const cv::Mat> bands) {
  std::vector<ValueRange> ranges;
  for (const cv::Mat& band : bands) ranges.push_back(band_extremes(band));
  return envelope(informative(ranges), 0);
}

std::optional<ValueRange> corpus_range(std::span<const ImageSurvey> sample) {
  std::vector<ValueRange> ranges;
  std::size_t widened = 0;
  for (const ImageSurvey& image : sample) {
    if (image.deep) ranges.push_back(image.extremes);
    if (image.widened_bytes) ++widened;
  }
  if (2 * widened > ranges.size()) return kFull16Bits;
  ranges = informative(ranges);
  if (ranges.empty()) return std::nullopt;
  const double tail = std::ceil(kImageTail * static_cast<double>(ranges.size()));
  const ValueRange found = envelope(ranges, ranges.size() < kFewImages ? 0 : static_cast<std::size_t>(tail));
  for (const double white : kUsualWhites) {
    if (found.black >= 0 && found.white <= white && found.span() >= kFilledShare * white) return ValueRange{0, white};
  }
  return found.span() > 0 ? found : usual_range(found, /*floats=*/true);
}

ValueRange usual_range(const ValueRange& extremes, bool floats) {
  if (extremes.black < 0) return {extremes.black, std::max(extremes.white, extremes.black + 1)};
  if (floats && !(extremes.white > 2)) return {0, std::max(1.0, extremes.white)};
  for (const double white : {255.0, 4095.0}) {
    if (extremes.white <= white) return {0, white};
  }
  return {0, std::max(kFull16Bits.white, extremes.white)};
}

bool is_far_from(const ValueRange& extremes, const ValueRange& range) {
  constexpr double kFarBeyond = 0.5, kAllButBlack = 1.0 / 50;  // of the span
  const double brightest = (extremes.white - range.black) / range.span(),
               darkest = (extremes.black - range.black) / range.span();
  return brightest > 1 + kFarBeyond || darkest < -kFarBeyond || (brightest < kAllButBlack && extremes.span() > 0);
}

bool is_widened_bytes(const cv::Mat& image) {
  if (image.depth() != CV_16U) return false;
  cv::Mat restored;
  narrowed(image).convertTo(restored, CV_16U, kWidening);
  return cv::norm(image, restored, cv::NORM_INF) == 0;
}

cv::Mat on_byte_scale(const cv::Mat& deep, const ValueRange& range) {
  if (range == kFull16Bits && is_widened_bytes(deep)) return narrowed(deep);
  cv::Mat values;
  deep.convertTo(values, CV_32F);
  const double gain = kWhite / range.span();
  for (float& value : std::span(values.ptr<float>(), values.total() * values.channels())) {
    const double scaled = (value - range.black) * gain;
    value = scaled > 0 ? static_cast<float>(std::min(scaled, kWhite)) : 0;
  }
  return values;
}

cv::Mat on_first_release_scale(const cv::Mat& deep) {
  if (is_widened_bytes(deep)) return narrowed(deep);
  cv::Mat values;
  deep.convertTo(values, CV_32F);
  cv::patchNaNs(values, 0);
  cv::Mat flat = values.reshape(1);
  cv::max(flat, 0, flat);
  double brightest = 0;
  cv::minMaxLoc(flat, nullptr, &brightest);
  if (!std::isfinite(brightest)) throw BadImage("the image holds infinite values");
  values *= kWhite / usual_range({0, brightest}, deep.depth() >= CV_32F).white;
  return values;
}

}  // namespace imk::io
