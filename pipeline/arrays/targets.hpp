#pragma once

#include <cstdint>

#include "pipeline/arrays/matrix.hpp"

namespace imk {

// The classes of one image, ascending.
using Labels = std::span<const int>;

inline bool same_labels(Labels a, Labels b) { return std::equal(a.begin(), a.end(), b.begin(), b.end()); }
// The labels in `a` that are not in `b`.
std::vector<int> labels_beyond(Labels a, Labels b);

// The classes of a list of images. Exclusive targets have exactly one class per image; multi-label ones any number.
class Targets {
 public:
  Targets() = default;
  // Exclusive targets, with a label for each image.
  explicit Targets(std::vector<int> labels) : values_(std::move(labels)) {}
  static Targets none_yet(bool exclusive);
  // Targets in shared memory, which cannot be extended or serialized. `starts` is empty for exclusive targets.
  Targets(Shared<int> values, Shared<std::uint32_t> starts)
      : shared_values_(std::move(values)), shared_starts_(std::move(starts)) {}
  void add(Labels labels);

  [[nodiscard]] bool exclusive() const { return starts().empty(); }
  [[nodiscard]] std::size_t size() const { return exclusive() ? values().size() : starts().size() - 1; }
  [[nodiscard]] Labels of(std::size_t image) const {
    if (exclusive()) return values().subspan(image, 1);
    return values().subspan(starts()[image], starts()[image + 1] - starts()[image]);
  }
  [[nodiscard]] bool has(std::size_t image, std::size_t label) const {
    const Labels labels = of(image);
    return std::find(labels.begin(), labels.end(), static_cast<int>(label)) != labels.end();
  }

  // The number of images in each class. The result has `classes` entries, or more if a higher class occurs.
  [[nodiscard]] Indices counts(std::size_t classes = 0) const;
  // For stratified sampling: each image's rarest class by the class `sizes`, or sizes.size() if it has no class.
  [[nodiscard]] std::vector<int> strata(const Indices& sizes) const;
  [[nodiscard]] Targets subset(std::span<const std::size_t> images) const;
  // Renumbers the classes from 0, in the order of their first occurrence.
  [[nodiscard]] Targets renumbered() const;
  // All labels in one list, for hashes and exports. In multi-label targets, -1 follows each image's classes.
  [[nodiscard]] std::vector<int> flat() const;

  static auto fields(auto& self) { return std::tie(self.values_, self.starts_); }

 private:
  [[nodiscard]] Labels values() const { return values_.empty() ? Labels(shared_values_) : values_; }
  [[nodiscard]] std::span<const std::uint32_t> starts() const {
    return starts_.empty() ? std::span<const std::uint32_t>(shared_starts_) : starts_;
  }

  Shared<int> shared_values_;
  Shared<std::uint32_t> shared_starts_;
  std::vector<int> values_;
  std::vector<std::uint32_t> starts_;  // each image's offset in `values_`, and then the end; empty if exclusive
};

}  // namespace imk
