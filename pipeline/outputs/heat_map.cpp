#include "pipeline/outputs/heat_map.hpp"

#include <fmt/format.h>

#include <opencv2/imgproc.hpp>

#include "io/text/text.hpp"

namespace imk {
namespace {

using Color = std::array<float, 3>;
constexpr Color kFor{240, 110, 0}, kAgainst{20, 100, 220};
constexpr float kMostCover = 0.8F;  // the opacity of the strongest evidence

constexpr int kLineHeight = 18, kMargin = 6;
constexpr double kFontScale = 0.42;

// The blurred sum of the spots, on a grid of `cells` x `cells` that covers the picture.
cv::Mat density_of(std::span<const Spot> spots, int cells) {
  std::map<float, cv::Mat> by_spread;
  const auto cell = [&](float fraction) {
    return std::clamp(static_cast<int>(fraction * static_cast<float>(cells)), 0, cells - 1);
  };
  for (const Spot& spot : spots) {
    cv::Mat& map = by_spread[spot.spread];
    if (map.empty()) map = cv::Mat::zeros(cells, cells, CV_32F);
    map.at<float>(cell(spot.down), cell(spot.across)) += spot.share;
  }
  cv::Mat density = cv::Mat::zeros(cells, cells, CV_32F), blurred;
  for (const auto& [spread, map] : by_spread) {
    cv::GaussianBlur(map, blurred, {}, double{spread} * cells, 0, cv::BORDER_CONSTANT);
    density += blurred;
  }
  return density;
}

int width_of(const std::string& line) {
  return cv::getTextSize(line, cv::FONT_HERSHEY_SIMPLEX, kFontScale, 1, nullptr).width;
}

void write_on(cv::Mat page, const std::string& line, int baseline) {
  cv::putText(page, line, {kMargin, baseline}, cv::FONT_HERSHEY_SIMPLEX, kFontScale, cv::Scalar::all(0), 1,
              cv::LINE_AA);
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

cv::Mat zoomed(const cv::Mat& picture, int side) {
  const double zoom = static_cast<double>(side) / std::max(picture.cols, picture.rows);
  const cv::Size size(std::max(1, cvRound(zoom * picture.cols)), std::max(1, cvRound(zoom * picture.rows)));
  cv::Mat result;
  cv::resize(picture, result, size, 0, 0, zoom < 1 ? cv::INTER_AREA : cv::INTER_LINEAR);
  return result;
}

std::vector<cv::Mat> heat_maps(std::span<const Marked> pictures, int side) {
  std::vector<cv::Mat> maps;
  double strongest = 1e-30;
  for (const Marked& marked : pictures) {
    strongest = std::max(strongest, cv::norm(maps.emplace_back(density_of(marked.spots, side / 2)), cv::NORM_INF));
  }
  for (std::size_t i = 0; i < maps.size(); ++i) {
    cv::Mat gray;
    cv::cvtColor(zoomed(pictures[i].picture, side), gray, cv::COLOR_RGB2GRAY);
    cv::resize(maps[i] / strongest, maps[i], gray.size());
    maps[i] = tinted(gray, maps[i]);
  }
  return maps;
}

cv::Mat side_by_side(std::span<const cv::Mat> pictures, std::span<const std::string> names) {
  if (pictures.size() == 1) return pictures[0];
  cv::Size cell;
  for (const cv::Mat& picture : pictures) {
    cell = {std::max(cell.width, picture.cols + kMargin), std::max(cell.height, picture.rows + kLineHeight + kMargin)};
  }
  const auto count = static_cast<int>(pictures.size()), columns = static_cast<int>(std::ceil(std::sqrt(count)));
  cv::Mat page((count + columns - 1) / columns * cell.height, columns * cell.width, CV_8UC3, cv::Scalar::all(255));
  for (int i = 0; i < count; ++i) {
    const cv::Mat tile = page(cv::Rect({i % columns * cell.width, i / columns * cell.height}, cell));
    pictures[i].copyTo(tile(cv::Rect({0, 0}, pictures[i].size())));
    write_on(tile, io::as_ascii(names[i]), pictures[i].rows + kLineHeight - kMargin / 2);
  }
  return page;
}

cv::Mat with_caption(const cv::Mat& drawing, const Evidence& evidence, const std::vector<std::string>& classes,
                     std::size_t label) {
  const double points = evidence.of_points();
  // The font has only ASCII, so the number tells classes apart whose names are in another script.
  const std::array lines{
      fmt::format("class {} of {}: {}", label + 1, classes.size(), io::as_ascii(io::abridged(classes[label]))),
      fmt::format("decision value {:+.2f}; {}", points + evidence.pooled + evidence.bias,
                  evidence.has_place() ? "orange is for, blue against" : "no kernel in use has places to draw"),
      fmt::format("drawn {:+.2f}, without a place {:+.2f}, bias {:+.2f}", points, evidence.pooled, evidence.bias)};
  cv::Size size(drawing.cols, drawing.rows + kMargin);
  for (const std::string& line : lines) {
    size = {std::max(size.width, width_of(line) + 2 * kMargin), size.height + kLineHeight};
  }
  cv::Mat page(size, CV_8UC3, cv::Scalar::all(255));
  drawing.copyTo(page(cv::Rect({0, 0}, drawing.size())));
  int baseline = drawing.rows;
  for (const std::string& line : lines) {
    baseline += kLineHeight;
    write_on(page, line, baseline);
  }
  return page;
}

}  // namespace imk
