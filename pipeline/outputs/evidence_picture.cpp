#include "pipeline/outputs/evidence_picture.hpp"

#include <fmt/format.h>

#include <opencv2/imgproc.hpp>

#include "io/csv.hpp"
#include "io/text.hpp"

namespace imk {
namespace {

using Color = std::array<float, 3>;
constexpr Color kFor{240, 110, 0}, kAgainst{20, 100, 220};
constexpr float kMostCover = 0.8F;  // of the picture, by the strongest evidence

// A point's share is spread as a Gaussian of about half the spacing of its type, within these shares of the image.
constexpr float kLeastSpread = 0.025F, kMostSpread = 0.08F;
constexpr int kMapSide = 96;

// Shares for each cell of a square that stands for the image.
cv::Mat density_of(const Evidence& evidence) {
  std::map<float, cv::Mat> by_spread;
  for (std::size_t i = 0; i < evidence.shares.size(); ++i) {
    cv::Mat& map = by_spread[std::clamp(evidence.spacings[i] / 2, kLeastSpread, kMostSpread)];
    if (map.empty()) map = cv::Mat::zeros(kMapSide, kMapSide, CV_32F);
    const auto cell = [](float fraction) { return std::clamp(static_cast<int>(fraction * kMapSide), 0, kMapSide - 1); };
    map.at<float>(cell(evidence.down[i]), cell(evidence.across[i])) += evidence.shares[i];
  }
  cv::Mat density = cv::Mat::zeros(kMapSide, kMapSide, CV_32F), blurred;
  for (const auto& [spread, map] : by_spread) {
    cv::GaussianBlur(map, blurred, {}, spread * kMapSide, 0, cv::BORDER_CONSTANT);
    density += blurred;
  }
  return density;
}

// `strength` is from -1 to 1.
cv::Mat tinted(const cv::Mat& gray, const cv::Mat& strength) {
  cv::Mat drawing(gray.size(), CV_8UC3);
  for (int y = 0; y < gray.rows; ++y) {
    for (int x = 0; x < gray.cols; ++x) {
      const float value = strength.at<float>(y, x), cover = kMostCover * std::min(1.0F, std::abs(value));
      const Color& color = value > 0 ? kFor : kAgainst;
      const auto shade = static_cast<float>(gray.at<uchar>(y, x));
      for (int channel = 0; channel < 3; ++channel) {
        drawing.at<cv::Vec3b>(y, x)[channel] =
            cv::saturate_cast<uchar>((1 - cover) * shade + cover * color.at(channel));
      }
    }
  }
  return drawing;
}

}  // namespace

Thumbnail thumbnail_of(std::span<const std::byte> file, const Describer& describer, int side) {
  io::ImageReading reading = describer.reading();
  if (reading.rgb_bands.empty() && reading.band_count > 0 && reading.band_count != 3) {
    reading.rgb_bands = reading.band_count > 3 ? Indices{1, 2, 3} : Indices{1};
  }
  reading.max_side = side;
  reading.needs_rgb = true;
  const io::Image image = io::decode_image(file, reading);
  Thumbnail thumbnail{.own_size = image.own_size};
  image.rgb.convertTo(thumbnail.pixels, CV_8U);
  return thumbnail;
}

std::vector<cv::Mat> draw_evidence(const cv::Mat& picture, int side, std::span<const Evidence> evidence) {
  const double zoom = static_cast<double>(side) / std::max(picture.cols, picture.rows);
  const cv::Size size(std::max(1, cvRound(zoom * picture.cols)), std::max(1, cvRound(zoom * picture.rows)));
  cv::Mat gray;
  cv::cvtColor(picture, gray, cv::COLOR_RGB2GRAY);
  cv::resize(gray, gray, size);

  std::vector<cv::Mat> maps;
  double strongest = 1e-30;
  for (const Evidence& own : evidence) {
    strongest = std::max(strongest, cv::norm(maps.emplace_back(density_of(own)), cv::NORM_INF));
  }
  for (cv::Mat& map : maps) {
    cv::resize(map / strongest, map, size);
    map = tinted(gray, map);
  }
  return maps;
}

cv::Mat with_caption(const cv::Mat& drawing, const Evidence& evidence, const std::vector<std::string>& classes,
                     std::size_t label) {
  constexpr int kLineHeight = 18, kMargin = 6;
  constexpr double kFontScale = 0.42;
  const double points = evidence.of_points();
  // The font has only ASCII, so the number tells classes apart whose names are in another script.
  const std::array lines{
      fmt::format("class {} of {}: {}", label + 1, classes.size(), io::as_ascii(io::abridged(classes[label]))),
      fmt::format("decision value {:+.2f}; {}", points + evidence.pooled + evidence.bias,
                  evidence.has_place() ? "orange is for, blue against" : "no kernel in use has places to draw"),
      fmt::format("drawn {:+.2f}, without a place {:+.2f}, bias {:+.2f}", points, evidence.pooled, evidence.bias)};
  cv::Size size(drawing.cols, drawing.rows + kMargin);
  for (const std::string& line : lines) {
    const int width = cv::getTextSize(line, cv::FONT_HERSHEY_SIMPLEX, kFontScale, 1, nullptr).width;
    size = {std::max(size.width, width + 2 * kMargin), size.height + kLineHeight};
  }
  cv::Mat page(size, CV_8UC3, cv::Scalar::all(255));
  drawing.copyTo(page(cv::Rect({0, 0}, drawing.size())));
  int baseline = drawing.rows;
  for (const std::string& line : lines) {
    baseline += kLineHeight;
    cv::putText(page, line, {kMargin, baseline}, cv::FONT_HERSHEY_SIMPLEX, kFontScale, cv::Scalar::all(0), 1,
                cv::LINE_AA);
  }
  return page;
}

std::string evidence_table(const Evidence& evidence, const std::string& source, cv::Size size) {
  const std::string name = io::csv_text(source);
  std::string table = "source,index,x,y,share\n";
  for (std::size_t i = 0; i < evidence.shares.size(); ++i) {
    if (evidence.shares[i] == 0) continue;
    const double x = size.width * double{evidence.across[i]}, y = size.height * double{evidence.down[i]};
    table += fmt::format("{},{},{:.1f},{:.1f},{:.6g}\n", name, i, x, y, evidence.shares[i]);
  }
  return table;
}

}  // namespace imk
