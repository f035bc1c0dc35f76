#pragma once

#include <cstdint>

#include "pipeline/arrays/matrix.hpp"

namespace imk {

// The classes of one image, ascending.
using Labels = std::span<const int>;

inline bool same_labels(Labels a, Labels b) { return std::equal(a.begin(), a.end(), b.begin(), b.end()); }
// Those of `a` that `b` lacks.
std::vector<int> labels_beyond(Labels a, Labels b);

// The classes of some images. Exclusive targets give each image exactly one, and the others give it any number.
class Targets {
 public:
  Targets() = default;
  // Exclusive ones.
  explicit Targets(std::vector<int> labels) : values_(std::move(labels)) {}
  static Targets none_yet(bool exclusive);
  // Of many images, in memory that others hold too. `starts` are empty for exclusive ones. They cannot be added to, or
  // packed.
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
    const Labels own = of(image);
    return std::find(own.begin(), own.end(), static_cast<int>(label)) != own.end();
  }

  // The images of each class: at least `classes` numbers, and more if a later class occurs.
  [[nodiscard]] Indices counts(std::size_t classes = 0) const;
  // For sampling: each image's rarest class by these sizes, or their number if it has none.
  [[nodiscard]] std::vector<int> strata(const Indices& sizes) const;
  [[nodiscard]] Targets subset(std::span<const std::size_t> images) const;
  // With the classes that occur numbered from 0, in the order in which they first do.
  [[nodiscard]] Targets renumbered() const;
  // For keys and exports. Unless the targets are exclusive, -1 follows each image's classes.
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
  std::vector<std::uint32_t> starts_;  // of each image's values, and their end last
};

}  // namespace imk
