#include "pipeline/features/network/network_input.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <opencv2/imgproc.hpp>
#include <sstream>

#include "pipeline/arrays/random.hpp"

namespace imk {
namespace {

constexpr std::array kImageNetMean{0.485, 0.456, 0.406}, kImageNetDeviation{0.229, 0.224, 0.225};
constexpr double kWhite = 255;

std::vector<double> numbers_in(const Engine& engine, const std::string& key, bool positive) {
  std::vector<double> numbers;
  bool valid = true;
  for (const std::string& item : list_items(engine.metadata(key))) {
    double& number = numbers.emplace_back();
    valid = valid && std::istringstream(item) >> number && (number > 0 || !positive);
  }
  if (valid && (numbers.size() <= 1 || numbers.size() == 3)) return numbers;
  throw std::invalid_argument(fmt::format(
      "its metadata has {} = '{}', where one or three {}numbers belong; give --network-mean and --network-std", key,
      engine.metadata(key), positive ? "positive " : ""));
}

// The values as they are if there is one for each channel, and otherwise their mean for every channel.
std::vector<double> for_channels(const std::vector<double>& values, std::size_t channels) {
  if (values.size() == channels) return values;
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  std::vector<double> alike(channels, mean);
  return alike;
}

// Sides that are too long are averaged down, and those that are too short are interpolated up.
const cv::Mat& resized(const cv::Mat& image, cv::Size size) {
  thread_local cv::Mat shrunk, result;
  const cv::Size no_larger(std::min(image.cols, size.width), std::min(image.rows, size.height));
  cv::resize(image, shrunk, no_larger, 0, 0, cv::INTER_AREA);
  if (no_larger == size) return shrunk;
  cv::resize(shrunk, result, size, 0, 0, cv::INTER_CUBIC);
  return result;
}

}  // namespace

std::vector<std::string> list_items(const std::string& list) {
  std::vector<std::string> items;
  std::istringstream rest(list);
  for (std::string item; std::getline(rest >> std::ws, item, ',');) items.push_back(item);
  return items;
}

NetworkInput::NetworkInput(const ImageLayout& layout, const NetworkSettings& settings, const Engine& engine)
    : layout_(layout), mean_(settings.mean), deviation_(settings.deviation) {
  if (mean_.empty()) mean_ = numbers_in(engine, "imk.mean", /*positive=*/false);
  if (deviation_.empty()) deviation_ = numbers_in(engine, "imk.std", /*positive=*/true);
  guessed_ = mean_.empty() || deviation_.empty();
  if (mean_.empty()) mean_.assign(kImageNetMean.begin(), kImageNetMean.end());
  if (deviation_.empty()) deviation_.assign(kImageNetDeviation.begin(), kImageNetDeviation.end());
  mean_ = for_channels(mean_, layout.channels);
  deviation_ = for_channels(deviation_, layout.channels);
}

void NetworkInput::fill(const cv::Mat& image, Tensor& out) const {
  thread_local cv::Mat colors, luminance;
  resized(image, {static_cast<int>(layout_.width), static_cast<int>(layout_.height)}).convertTo(colors, CV_32F);
  if (layout_.channels == 1) cv::cvtColor(colors, luminance, cv::COLOR_RGB2GRAY);
  const auto* pixels = (layout_.channels == 1 ? luminance : colors).ptr<float>();

  out.shape = layout_.shape();
  out.values.resize(size());
  const std::size_t channels = layout_.channels, area = layout_.height * layout_.width;
  const std::size_t pixel_step = layout_.channels_last ? channels : 1, channel_step = layout_.channels_last ? 1 : area;
  for (std::size_t c = 0; c < channels; ++c) {
    const auto offset = static_cast<float>(kWhite * mean_[c]), gain = static_cast<float>(1 / (kWhite * deviation_[c]));
    for (std::size_t i = 0; i < area; ++i) {
      out.values[c * channel_step + i * pixel_step] = (pixels[i * channels + c] - offset) * gain;
    }
  }
}

Tensor NetworkInput::gray() const { return {layout_.shape(), std::vector<float>(size())}; }

Tensor NetworkInput::noise() const {
  Tensor image = gray();
  Random random(/*seed=*/0);
  for (float& value : image.values) value = static_cast<float>(random.uniform(-1, 1));
  return image;
}

// Nothing is converted automatically, since a deviation of 1 beside a mean for bytes could be meant for either scale.
std::string NetworkInput::fault() const {
  constexpr double kLargestForUnitRange = 4;
  const auto is_for_bytes = [](double value) { return std::abs(value) > kLargestForUnitRange; };
  if (std::ranges::none_of(mean_, is_for_bytes) && std::ranges::none_of(deviation_, is_for_bytes)) return "";
  const auto divided_by_white = [](std::vector<double> values) {
    for (double& value : values) value /= kWhite;
    return fmt::format("{:.4g}", fmt::join(values, ","));
  };
  return fmt::format(
      "a mean of {:g} and a deviation of {:g} are meant for bytes, and imk's pixels run from 0 to 1; divide them by "
      "255, as in --network-mean {} --network-std {}",
      fmt::join(mean_, ","), fmt::join(deviation_, ","), divided_by_white(mean_), divided_by_white(deviation_));
}

std::string NetworkInput::text() const {
  return fmt::format("{}, less {:.4g}, over {:.4g}", shape_text(layout_.shape()), fmt::join(mean_, ","),
                     fmt::join(deviation_, ","));
}

}  // namespace imk
