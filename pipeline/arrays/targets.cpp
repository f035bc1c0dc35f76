#include "pipeline/arrays/targets.hpp"

#include <iterator>
#include <map>

#include "pipeline/arrays/check.hpp"

namespace imk {

std::vector<int> labels_beyond(Labels a, Labels b) {
  std::vector<int> beyond;
  std::set_difference(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(beyond));
  return beyond;
}

Targets Targets::none_yet(bool exclusive) {
  Targets targets;
  if (!exclusive) targets.starts_ = {0};
  return targets;
}

void Targets::add(Labels labels) {
  IMK_CHECK(labels.size() == 1 || !exclusive());
  values_.insert(values_.end(), labels.begin(), labels.end());
  if (!exclusive()) starts_.push_back(static_cast<std::uint32_t>(values_.size()));
}

Indices Targets::counts(std::size_t classes) const {
  Indices counts(classes);
  for (const std::size_t label : values()) {
    if (label >= counts.size()) counts.resize(label + 1);
    ++counts[label];
  }
  return counts;
}

std::vector<int> Targets::strata(const Indices& sizes) const {
  if (exclusive()) return {values().begin(), values().end()};
  const auto rarer = [&](int a, int b) { return sizes[a] < sizes[b]; };
  std::vector<int> strata(size(), static_cast<int>(sizes.size()));
  for (std::size_t image = 0; image < size(); ++image) {
    const Labels labels = of(image);
    if (!labels.empty()) strata[image] = *std::min_element(labels.begin(), labels.end(), rarer);
  }
  return strata;
}

Targets Targets::subset(std::span<const std::size_t> images) const {
  if (exclusive()) return Targets(pick(values(), images));
  Targets part = none_yet(/*exclusive=*/false);
  for (const std::size_t image : images) part.add(of(image));
  return part;
}

Targets Targets::renumbered() const {
  std::map<int, int> numbers;
  Targets result = none_yet(exclusive());
  for (std::size_t image = 0; image < size(); ++image) {
    std::vector<int> labels;
    for (const int label : of(image)) {
      const auto next = static_cast<int>(numbers.size());
      labels.push_back(numbers.try_emplace(label, next).first->second);
    }
    result.add(sorted_set(std::move(labels)));
  }
  return result;
}

std::vector<int> Targets::flat() const {
  if (exclusive()) return {values().begin(), values().end()};
  std::vector<int> all;
  for (std::size_t image = 0; image < size(); ++image) {
    const Labels labels = of(image);
    all.insert(all.end(), labels.begin(), labels.end());
    all.push_back(-1);
  }
  return all;
}

}  // namespace imk
