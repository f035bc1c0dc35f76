#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

// 95% intervals and tests for images that come in groups, within which errors may be correlated.
namespace imk {

struct Interval {
  double low = 0, high = 1;
};

// Wilson's interval around the share of hits among this many independent trials. Without any, it is from 0 to 1.
Interval interval_of_share(double share, double trials);

// How much a figure depends on which groups were drawn.
struct Variation {
  double squared_influences = 0;  // the sum over the groups of (the group's first-order influence on the figure)^2
  double groups = 0, images = 0;
};

// For a figure from 0 to 1: Wilson's interval, for as many independent images as would give the figure's variance.
Interval interval_around(double figure, const Variation& variation);
// For the difference of two such figures on the same groups.
Interval interval_around_difference(double difference, const Variation& variation);
// A few groups can all miss a kind of image on which the figure would be 0 or 1, and their variance would not show it.
// This interval allows for the largest fraction of such images that could plausibly go unseen.
Interval allowing_for_unseen_kinds(double figure, double groups);
inline Interval hull(Interval a, Interval b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

// An integer for one image, with the image's group.
struct GroupValue {
  std::uint64_t group = 0;
  int value = 0;
};

// GroupValues, summed by group. All that matters is how many groups have each sum and size, so the counts of several
// ranks can be added if no group is split between ranks.
class GroupSums {
 public:
  struct Group {
    double sum = 0, images = 0;

    auto operator<=>(const Group&) const = default;  // NOLINT(modernize-use-nullptr)
  };
  using Counts = std::map<Group, std::size_t>;

  static Counts counts_of(std::vector<GroupValue> values);
  explicit GroupSums(Counts counts);

  [[nodiscard]] double images() const { return total_.images; }
  [[nodiscard]] double groups() const { return groups_; }
  [[nodiscard]] double mean() const { return total_.images == 0 ? 0 : total_.sum / total_.images; }

  // For a rate, where each value is 0 or 1: Wilson's interval, for as many independent images as would give the same
  // variance as resampling the groups (Korn and Graubard).
  [[nodiscard]] Interval rate_interval() const;

  // These two are for a paired difference of rates, where each value is -1, 0 or 1.
  [[nodiscard]] Interval difference_interval() const;
  // Two-sided: the probability of so large a total if each group's sum had a random sign. With one image in each group,
  // this is McNemar's exact test.
  [[nodiscard]] double sign_p_value() const;

 private:
  [[nodiscard]] double sum_over_groups(const auto& term) const;
  [[nodiscard]] double variance_of_mean() const;

  Counts counts_;
  double groups_ = 0;
  Group total_;
};

}  // namespace imk
