#pragma once

#include <cstdint>
#include <map>

// 95% intervals and tests, for images that come in groups: those of one group may fail together.
namespace imk {

struct Interval {
  double low = 0, high = 1;
};

// Whole numbers for some images, added up by group.
class GroupSums {
 public:
  struct Group {
    double sum = 0, images = 0;
  };

  void add(std::uint64_t group, int value);
  [[nodiscard]] double images() const { return total_.images; }
  [[nodiscard]] double mean() const { return total_.images == 0 ? 0 : total_.sum / total_.images; }

  // Of a rate, where each value is 0 or 1. It is Wilson's interval, for as many independent images as would give the
  // variance that resampling the groups does (Korn and Graubard).
  [[nodiscard]] Interval rate_interval() const;

  // These two are for a paired difference of rates, where each value is -1, 0 or 1.
  [[nodiscard]] Interval difference_interval() const;
  // Two-sided: the chance of so large a sum if each group's had a random sign. Without groups, McNemar's exact test.
  [[nodiscard]] double sign_p_value() const;

 private:
  [[nodiscard]] double variance_of_mean() const;
  [[nodiscard]] double quantile() const;

  std::map<std::uint64_t, Group> groups_;
  Group total_;
};

}  // namespace imk
