#include "pipeline/evaluation/stratified_sample.hpp"

#include <numeric>

#include "pipeline/arrays/random.hpp"
#include "pipeline/arrays/targets.hpp"

namespace imk {

StratifiedSample::StratifiedSample(Indices stratum_sizes, const Sampling& how)
    : how_(how), sizes_(std::move(stratum_sizes)) {
  const std::size_t total = std::accumulate(sizes_.begin(), sizes_.end(), std::size_t{0});
  how_.size = std::min(how_.size, total);
  for (const std::size_t size : sizes_) {
    // Each stratum is within half an image of its proportion, so the sample cannot need more of its images than this.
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
  struct Drawn {
    double priority = 0;  // the sample takes the lowest
    std::uint64_t draw = 0;
    std::size_t number = 0;

    auto operator<=>(const Drawn&) const = default;  // NOLINT(modernize-use-nullptr)
  };
  std::vector<std::vector<Drawn>> strata(sizes_.size());
  for (const Image& image : candidates)
    strata[image.stratum].push_back({.draw = draw_of(image), .number = image.number});
  const std::size_t floor = how_.least_of_class;
  std::vector<Drawn> queue;
  for (std::size_t s = 0; s < strata.size(); ++s) {
    auto& stratum = strata[s];
    if (stratum.size() < most_[s]) return std::nullopt;
    std::sort(stratum.begin(), stratum.end());
    for (std::size_t place = 0; place < most_[s]; ++place) {
      stratum[place].priority = place < floor ? -static_cast<double>(floor - place)
                                              : (static_cast<double>(place) + 0.5) / static_cast<double>(sizes_[s]);
      queue.push_back(stratum[place]);
    }
  }
  std::nth_element(queue.data(), queue.data() + how_.size, queue.data() + queue.size());
  Indices sample;
  for (std::size_t i = 0; i < how_.size; ++i) sample.push_back(queue[i].number);
  std::sort(sample.begin(), sample.end());
  return sample;
}

Indices stratified_sample(std::span<const int> strata, std::span<const std::uint64_t> keys, const Sampling& how) {
  std::vector<StratifiedSample::Image> images;
  for (std::size_t i = 0; i < strata.size(); ++i) images.push_back({strata[i], keys[i], i});
  return StratifiedSample(Targets({strata.begin(), strata.end()}).counts(), how).among(images).value();
}

}  // namespace imk
