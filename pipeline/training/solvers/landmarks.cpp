#include "pipeline/training/solvers/landmarks.hpp"

#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/training/solvers/linear_path.hpp"

namespace imk {
namespace {

constexpr std::size_t kLeastOfClass = 10;  // if the sample is large enough
constexpr std::size_t kCandidatesPerLandmark = 8;
// The very hardest images are often mislabelled or alike, so landmarks are drawn from a pool this many times larger.
constexpr std::size_t kHardPerLandmark = 2;
// Kernel values of pooled vectors are cheap, so those types get kPooledFactor times the landmarks. The cap is needed
// because an image's features take time quadratic in the landmarks.
constexpr std::size_t kPooledFactor = 10, kMostPooledLandmarks = 12'000;

Indices sample_of(const TrainingRows& rows, std::size_t size, std::uint64_t seed) {
  return places_in(rows.images, rows.source.workspace().sample_of(
                                    rows.images, {.size = size, .least_of_class = kLeastOfClass, .seed = seed}));
}

// Draws the landmarks from the rows with the smallest margins under rough SVMs. Rows are ordered by hash, so a prefix
// of the sorted pool is a random sample.
Indices hard_rows(const TrainingRows& rows, const SvmProblem& problem) {
  const std::size_t wanted = problem.plan.landmarks;
  const Landmarks few{.whole = sample_of(rows, std::min(wanted, LandmarkFactor::kPanel), problem.seed)};
  const std::vector<double> margins = rough_margins(rows, features_of_rows(rows, few), problem);
  return rows.source.job().world.broadcast_result([&] {
    Indices hard = first_indices(margins.size());
    std::ranges::stable_sort(hard, {}, [&](std::size_t row) { return margins[row]; });
    hard.resize(kHardPerLandmark * wanted);
    std::ranges::sort(hard);
    hard.resize(wanted);
    return hard;
  });
}

}  // namespace

Landmarks choose_landmarks(const TrainingRows& rows, const SvmProblem& problem, const Indices& held_out) {
  const std::size_t wanted = std::min(problem.plan.landmarks, rows.size());
  const Indices candidates = without(sample_of(rows, landmark_candidates(wanted), problem.seed), held_out);
  Landmarks landmarks;
  if (candidates.size() > kHardPerLandmark * wanted) {
    const Indices images = pick(rows.images, candidates);
    landmarks.whole = pick(candidates, hard_rows({rows.source, images, rows.kernel}, problem));
  } else {
    landmarks.whole = sample_of(rows, wanted, problem.seed);
  }
  if (!pooled_terms(rows.source.encoder(), rows.kernel.terms).empty()) {
    landmarks.pooled = without(sample_of(rows, pooled_landmarks(wanted), problem.seed), landmarks.whole);
    landmarks.pooled.resize(std::min(landmarks.pooled.size(), pooled_landmarks(wanted) - wanted));
  }
  return landmarks;
}

FeatureRows features_of_rows(const TrainingRows& rows, const Landmarks& landmarks) {
  rows.source.drop_all();
  const Landmarks images{.whole = pick(rows.images, landmarks.whole), .pooled = pick(rows.images, landmarks.pooled)};
  return {rows.source, rows.images, rows.kernel.terms, images};
}

std::size_t landmark_candidates(std::size_t landmarks) { return kCandidatesPerLandmark * landmarks; }

std::size_t pooled_landmarks(std::size_t landmarks) {
  return landmarks >= kMostPooledLandmarks ? landmarks : std::min(kPooledFactor * landmarks, kMostPooledLandmarks);
}

}  // namespace imk
