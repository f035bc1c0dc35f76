// Turns a decoder's samples into the pixels that features see: chooses bands, scales values, shrinks and orients.
#include "io/image/decode.hpp"

#include <algorithm>
#include <opencv2/imgproc.hpp>

#include "io/error.hpp"
#include "io/image/formats.hpp"
#include "io/image/scale.hpp"
#include "io/system/input_memory.hpp"

namespace imk::io {
namespace {

bool is_deep(const Decoded& image) { return (image.bands.empty() ? image.rgb : image.bands[0]).depth() != CV_8U; }

std::vector<cv::Mat> all_bands(const Decoded& image) {
  std::vector<cv::Mat> bands = image.bands;
  if (bands.empty()) cv::split(image.rgb, bands);
  return bands;
}

// Some programs write an alpha band without tagging it as alpha. A constant fourth band can be dropped without loss.
bool has_blank_fourth_band(const Decoded& image) {
  if (image.bands.size() != 4) return false;
  double least = 0, most = 0;
  cv::minMaxLoc(image.bands[3], &least, &most);
  return least == most;
}

// The bands, numbered from 1, that serve as RGB or gray. Empty if the image's own RGB is used.
std::vector<std::size_t> rgb_bands(const Decoded& image, const ImageReading& reading) {
  if (!reading.rgb_bands.empty()) return reading.rgb_bands;
  if (image.starts_with_rgb && (reading.as_first_release || has_blank_fourth_band(image))) return {1, 2, 3};
  if (image.bands.size() == 2 && reading.as_first_release) return {1};
  return {};
}

// Why `reading` cannot use the image's bands, or empty.
std::string band_problem(const Decoded& image, const ImageReading& reading) {
  const std::size_t count = image.band_count();
  const auto has = [&] {
    return fmt::format("it has {} bands{}", count, image.bands_are_pages ? ", stored as pages" : "");
  };
  if (reading.band_count > 0 && reading.band_count != count) {
    return fmt::format("{}, where --features spectral expects {}", has(), reading.band_count);
  }
  const auto chosen = rgb_bands(image, reading);
  if (!chosen.empty() && *std::max_element(chosen.begin(), chosen.end()) > count) {
    return has() + ", and --bands names a later one";
  }
  if (!reading.needs_rgb || !image.rgb.empty() || !chosen.empty()) return "";
  return fmt::format(
      "{}, and these features see one or three; train with those that --bands chooses, as in --bands {}, or on all "
      "with --features spectral",
      has(), count > 3 ? "4,3,2" : "1");
}

// Sets fully transparent pixels to 0, so that their hidden values do not affect a deep image's range.
Decoded without_hidden_values(Decoded image) {
  if (image.opacity.empty() || !is_deep(image)) return image;
  const cv::Mat clear = image.opacity == 0;
  if (!image.rgb.empty()) {
    image.rgb.setTo(0, clear);
  } else {
    for (cv::Mat& band : image.bands) band.setTo(0, clear);
  }
  return image;
}

// Composites `pixels`, with values from 0 to 255, over mid-gray in place.
template <class Sample>
void composite_over_gray(cv::Mat& pixels, const Decoded& image) {
  constexpr float kMidGray = 128;
  const int channels = pixels.channels();
  for (int y = 0; y < pixels.rows; ++y) {
    auto* sample = pixels.ptr<Sample>(y);
    for (const float opacity : std::span(image.opacity.ptr<float>(y), static_cast<std::size_t>(pixels.cols))) {
      const float sample_weight = image.premultiplied && opacity > 0 ? 1 : opacity;
      for (int channel = 0; channel < channels; ++channel, ++sample) {
        *sample = cv::saturate_cast<Sample>(sample_weight * static_cast<float>(*sample) + (1 - opacity) * kMidGray);
      }
    }
  }
}

cv::Mat rgb_of(const Decoded& image, const ImageReading& reading) {
  const auto chosen = rgb_bands(image, reading);
  if (chosen.empty()) return image.rgb;
  const std::vector<cv::Mat> all = all_bands(image);
  std::vector<cv::Mat> channels;
  for (std::size_t c = 0; c < 3; ++c) channels.push_back(all[chosen[c % chosen.size()] - 1]);
  cv::Mat rgb;
  cv::merge(channels, rgb);
  return rgb;
}

std::vector<cv::Mat> bands_in_use(const Decoded& image, const ImageReading& reading) {
  return reading.band_count > 0 ? all_bands(image) : all_bands({rgb_of(image, reading)});
}

ValueRange range_of(const Decoded& image, const std::vector<cv::Mat>& bands, const ValueRange& extremes) {
  if (image.fills_16_bits || std::all_of(bands.begin(), bands.end(), is_widened_bytes)) return kFull16Bits;
  return usual_range(extremes, /*floats=*/bands[0].depth() == CV_32F);
}

// If `canvas` is given, a shrunk image uses the canvas's memory.
cv::Mat shrunk(const cv::Mat& image, int max_side, Canvas* canvas) {
  const double shrink = static_cast<double>(max_side) / std::max(image.rows, image.cols);
  if (shrink >= 1) return image;
  const cv::Size size(std::max(1, cvRound(image.cols * shrink)), std::max(1, cvRound(image.rows * shrink)));
  cv::Mat smaller = canvas == nullptr ? cv::Mat() : canvas->image(size, image.type());
  cv::resize(image, smaller, size, 0, 0, cv::INTER_AREA);
  return smaller;
}

bool swaps_sides(int orientation) { return orientation >= 5 && orientation <= 8; }

cv::Size upright_size(const Decoded& decoded) {
  cv::Size size = decoded.stored_size;
  if (size.empty()) size = (decoded.rgb.empty() ? decoded.bands[0] : decoded.rgb).size();
  return swaps_sides(decoded.orientation) ? cv::Size(size.height, size.width) : size;
}

// Applies an EXIF orientation, from 1 to 8.
cv::Mat upright(const cv::Mat& image, int orientation) {
  if (orientation < 2 || orientation > 8) return image;
  cv::Mat turned = swaps_sides(orientation) ? image.t() : image.clone();
  if (orientation == 2 || orientation == 6) cv::flip(turned, turned, 1);
  if (orientation == 3 || orientation == 7) cv::flip(turned, turned, -1);
  if (orientation == 4 || orientation == 8) cv::flip(turned, turned, 0);
  return turned;
}

Image prepared(const Decoded& decoded, const ImageReading& reading) {
  if (const std::string problem = band_problem(decoded, reading); !problem.empty()) throw BadImage("{}", problem);
  Image image{.original_size = upright_size(decoded), .more_pages = decoded.more_pages};
  ValueRange range;
  if (is_deep(decoded) && !reading.as_first_release) {
    const auto bands = bands_in_use(decoded, reading);
    const ValueRange extremes = robust_extremes(bands);
    range = reading.range ? *reading.range : range_of(decoded, bands, extremes);
    image.far_from_range = reading.range && is_far_from(extremes, range);
  }
  const auto finished = [&](cv::Mat pixels, bool transparent, Canvas* canvas) {
    if (is_deep(decoded))
      pixels = reading.as_first_release ? on_first_release_scale(pixels) : on_byte_scale(pixels, range);
    if (transparent)
      (pixels.depth() == CV_8U ? composite_over_gray<std::uint8_t> : composite_over_gray<float>)(pixels, decoded);
    return upright(shrunk(pixels, reading.max_side, canvas), decoded.orientation);
  };

  const bool transparent = !decoded.opacity.empty();
  const bool bands_are_transparent = transparent && (decoded.rgb.empty() || decoded.bands.empty());
  // Both are copied first, since `finished` may change the decoded pixels in place.
  const cv::Mat rgb = reading.needs_rgb ? rgb_of(decoded, reading) : cv::Mat();
  const auto bands = reading.band_count > 0 ? all_bands(decoded) : std::vector<cv::Mat>();
  thread_local Canvas canvas;
  if (!rgb.empty())
    image.rgb = finished(rgb, rgb.data == decoded.rgb.data ? transparent : bands_are_transparent, &canvas);
  for (const cv::Mat& band : bands) image.bands.push_back(finished(band, bands_are_transparent, nullptr));
  return image;
}

}  // namespace

Image decode_image(std::span<const std::byte> bytes, const ImageReading& reading) {
  const DecodingReservation reservation;
  return prepared(without_hidden_values(decode_any(as_chars(bytes), reading)), reading);
}

Image prepare_image(const cv::Mat& pixels, const ImageReading& reading) {
  cv::Mat samples = pixels;
  if (pixels.depth() != CV_8U && pixels.depth() != CV_16U) pixels.convertTo(samples, CV_32F);
  if (samples.channels() == 3) return prepared({samples}, reading);
  std::vector<cv::Mat> bands;
  cv::split(samples, bands);
  Decoded decoded = from_bands(bands);
  decoded.starts_with_rgb = bands.size() == 4;  // so that an opaque alpha is dropped
  return prepared(decoded, reading);
}

ImageSurvey survey_image(std::span<const std::byte> bytes, const ImageReading& reading) {
  const DecodingReservation reservation;
  const Decoded decoded = without_hidden_values(decode_any(as_chars(bytes), reading));
  ImageSurvey survey{
      .bands = decoded.band_count(), .band_problem = band_problem(decoded, reading), .more_pages = decoded.more_pages};
  if (!is_deep(decoded) || !survey.band_problem.empty() || (!reading.needs_rgb && reading.band_count == 0))
    return survey;
  const auto bands = bands_in_use(decoded, reading);
  survey.deep = true;
  survey.extremes = robust_extremes(bands);
  survey.widened_bytes = survey.extremes.span() > 0 && std::all_of(bands.begin(), bands.end(), is_widened_bytes);
  return survey;
}

}  // namespace imk::io
