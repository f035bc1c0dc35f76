#include "pipeline/svm/active_set.hpp"

#include <algorithm>

namespace imk {
namespace {

// From this round on no image leaves, so that the rounds must end.
constexpr std::size_t kLastShrinkingRound = 8;
constexpr std::size_t kLeastGrowth = 100;

}  // namespace

ActiveSet ActiveSet::start(const Targets& labels, std::size_t label, std::size_t size) {
  ActiveSet set;
  std::size_t positives = 0, negatives = 0;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    if (labels.has(i, label) ? positives++ < size / 3 : negatives++ < size - size / 3) set.members.push_back(i);
  }
  return set;
}

void ActiveSet::update(std::span<const float> margins) {
  ++rounds;
  Indices outsiders;
  for (std::size_t i = 0; i < margins.size(); ++i) {
    if (margins[i] < kNearMargin && !std::binary_search(members.begin(), members.end(), i)) outsiders.push_back(i);
  }
  std::stable_sort(outsiders.begin(), outsiders.end(),
                   [&](std::size_t a, std::size_t b) { return margins[a] < margins[b]; });
  optimal = outsiders.empty() || margins[outsiders[0]] >= kViolation;
  if (optimal) return;
  outsiders.resize(std::min(outsiders.size(), std::max(kLeastGrowth, members.size())));
  if (rounds < kLastShrinkingRound) std::erase_if(members, [&](std::size_t i) { return margins[i] >= kNearMargin; });
  members.insert(members.end(), outsiders.begin(), outsiders.end());
  std::sort(members.begin(), members.end());
}

}  // namespace imk
