#include "pipeline/training/centers/search_sample.hpp"

namespace imk {
namespace {

constexpr std::size_t kMostClasses = 256;
constexpr std::size_t kUsualImages = 4096, kLeastOfClass = 10, kMostOfClass = 512;
constexpr std::size_t kMostProposers = 1024, kProposersOfClass = 64;
constexpr std::size_t kMostCandidates = 4096, kCandidatesOfClass = 256;

}  // namespace

SearchSize::SearchSize(std::size_t class_count)
    : classes(std::min(class_count, kMostClasses)),
      sample(std::clamp(kUsualImages, kLeastOfClass * class_count, kMostOfClass * class_count)),
      proposers(std::min(kMostProposers, kProposersOfClass * classes)),
      candidates(std::min(kMostCandidates, kCandidatesOfClass * classes)) {}

SearchSample::SearchSample(const Workspace& workspace, Images train, const TuningSample& tuned, std::uint64_t seed) {
  const Dataset& dataset = workspace.dataset;
  const std::size_t class_count = workspace.class_count();
  const SearchSize size(class_count);
  for (std::size_t c = 0; c < size.classes; ++c) classes.push_back(c * class_count / size.classes);
  const auto is_searched = [&](int label) { return std::ranges::binary_search(classes, std::size_t(label)); };
  const Sampling evenly{.size = size.sample, .least_of_class = size.sample / class_count, .seed = seed};
  for (const std::size_t image : workspace.sample_of(train, evenly)) {
    const bool is_reference = images.size() < SearchSize::kReferenceImages;
    if (is_reference || std::ranges::any_of(dataset.labels.of(dataset.original_of(image)), is_searched))
      images.push_back(image);
  }
  labels = workspace.labels(images);
  units = workspace.units(images);

  for (const std::uint64_t unit : units) folds.push_back(tuned.fold_of_unit(unit));
}

Indices SearchSample::first_without(std::size_t held_out_fold, std::size_t count) const {
  Indices chosen;
  for (std::size_t i = 0; i < std::min(count, images.size()); ++i) {
    if (folds[i] != static_cast<int>(held_out_fold)) chosen.push_back(images[i]);
  }
  return chosen;
}

}  // namespace imk
