#pragma once

#include <span>
#include <tuple>
#include <vector>

#include "pipeline/svm/precomputed.hpp"

namespace imk {

// Of the margin y f(x).
constexpr float kViolation = 1 - 1e-3F;  // libsvm's own tolerance
// Images this near the margin are likely support vectors of a later round, so they stay or join.
constexpr float kNearMargin = 1.1F;

// One class's SVM over more images than libsvm can hold: solve it on an active subset, compute every image's margin,
// let the violators join, and repeat. When none is left, the subset's solution is that of the whole.
struct ActiveSet {
  Indices members;  // ascending
  Svm svm;          // of the last round; its support indexes all images
  std::size_t rounds = 0;
  bool optimal = false;

  // Starts with the first images of the class and of the rest, at most `size` in all.
  static ActiveSet start(const Targets& labels, std::size_t label, std::size_t size);
  // `margins` holds y f(x) for every image under `svm`.
  void update(std::span<const float> margins);

  static auto fields(auto& self) { return std::tie(self.members, self.svm, self.rounds, self.optimal); }
};

}  // namespace imk
