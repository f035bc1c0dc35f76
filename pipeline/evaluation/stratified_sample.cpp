#include "pipeline/evaluation/stratified_sample.hpp"

#include <numeric>
#include <tuple>

#include "pipeline/arrays/random.hpp"
#include "pipeline/arrays/targets.hpp"

namespace imk {

StratifiedSample::StratifiedSample(Indices stratum_sizes, const Sampling& how)
    : how_(how), sizes_(std::move(stratum_sizes)) {
  const std::size_t total = std::accumulate(sizes_.begin(), sizes_.end(), std::size_t{0});
  how_.size = std::min(how_.size, total);
  for (const std::size_t size : sizes_) {
    // Each stratum is within half an image of its share, so no later turn than this can come up.
    const std::size_t share = divide_up((how_.size + sizes_.size()) * size, std::max<std::size_t>(1, total));
    most_.push_back(std::min(size, std::max(how_.least_of_class, share + 1)));
  }
}

std::uint64_t StratifiedSample::draw_of(const Image& image) const { return Random(how_.seed, ~image.key).next(); }

bool StratifiedSample::is_candidate(const Image& image, double slack) const {
  constexpr double kSpare = 8;  // for the luck of a small stratum
  const double wanted = slack * (static_cast<double>(most_[image.stratum]) + kSpare);
  const double fraction = static_cast<double>(draw_of(image)) / 0x1p64;
  return fraction * static_cast<double>(sizes_[image.stratum]) <= wanted;
}

std::optional<Indices> StratifiedSample::among(const std::vector<Image>& candidates) const {
  std::vector<std::vector<std::pair<std::uint64_t, std::size_t>>> draws(sizes_.size());
  for (const Image& image : candidates) draws[image.stratum].emplace_back(draw_of(image), image.number);
  const std::size_t floor = how_.least_of_class;
  std::vector<std::tuple<double, std::uint64_t, std::size_t>> queue;
  for (std::size_t s = 0; s < draws.size(); ++s) {
    auto& stratum = draws[s];
    if (stratum.size() < most_[s]) return std::nullopt;
    std::sort(stratum.begin(), stratum.end());
    for (std::size_t place = 0; place < most_[s]; ++place) {
      const double turn = place < floor ? -static_cast<double>(floor - place)
                                        : (static_cast<double>(place) + 0.5) / static_cast<double>(sizes_[s]);
      queue.emplace_back(turn, stratum[place].first, stratum[place].second);
    }
  }
  std::nth_element(queue.data(), queue.data() + how_.size, queue.data() + queue.size());
  Indices sample;
  for (std::size_t i = 0; i < how_.size; ++i) sample.push_back(std::get<2>(queue[i]));
  std::sort(sample.begin(), sample.end());
  return sample;
}

Indices stratified_sample(std::span<const int> strata, std::span<const std::uint64_t> keys, const Sampling& how) {
  std::vector<StratifiedSample::Image> images;
  for (std::size_t i = 0; i < strata.size(); ++i) images.push_back({strata[i], keys[i], i});
  return StratifiedSample(Targets({strata.begin(), strata.end()}).counts(), how).among(images).value();
}

}  // namespace imk
