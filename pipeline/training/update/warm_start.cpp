#include "pipeline/training/update/warm_start.hpp"

#include <fmt/format.h>

namespace imk {
namespace {

constexpr std::size_t kGone = SIZE_MAX;

// For each old mark, its position in `present`, or kGone. Equal marks are paired one to one.
Indices present_places(const std::vector<std::uint64_t>& old, const std::vector<std::uint64_t>& present) {
  std::vector<std::pair<std::uint64_t, std::size_t>> sorted;
  for (std::size_t i = 0; i < present.size(); ++i) sorted.emplace_back(present[i], i);
  std::sort(sorted.begin(), sorted.end());
  std::vector<bool> taken(sorted.size());
  Indices places;
  for (const std::uint64_t mark : old) {
    std::size_t at = place_in(sorted, {mark, 0});
    while (at < sorted.size() && sorted[at].first == mark && taken[at]) ++at;
    const bool found = at < sorted.size() && sorted[at].first == mark;
    if (found) taken[at] = true;
    places.push_back(found ? sorted[at].second : kGone);
  }
  return places;
}

// Scales down the heavier side, so that the coefficients sum to 0 again after support vectors were removed.
void balance(std::vector<double>& coefficients) {
  double positive = 0, negative = 0;
  for (const double value : coefficients) (value > 0 ? positive : negative) += std::abs(value);
  const double common = std::min(positive, negative);
  for (double& value : coefficients) value *= common / (value > 0 ? positive : negative);
}

Svm on_present_images(const Svm& old, const Indices& places) {
  Svm svm{.bias = old.bias, .outcome = old.outcome};
  for (std::size_t s = 0; s < old.support.size(); ++s) {
    if (places.at(old.support[s]) == kGone) continue;
    svm.support.push_back(places[old.support[s]]);
    svm.coefficients.push_back(old.coefficients[s]);
  }
  if (svm.support.size() < old.support.size()) balance(svm.coefficients);
  return svm;
}

}  // namespace

std::vector<std::uint64_t> marks_of(const Dataset& dataset, Images images) {
  std::vector<std::uint64_t> marks;
  marks.reserve(images.size());
  for (const std::size_t image : images) {
    const Labels labels = dataset.labels.of(dataset.original_of(image));
    marks.push_back(labelled_image_hash(dataset.content_of(image), dataset.text_of(labels)));
  }
  return marks;
}

WarmStart::WarmStart(const EarlierModel& earlier, const Workspace& workspace, Images train)
    : svms_(workspace.class_count()) {
  const Model& model = earlier.model();
  if (model.lineage.marks.empty()) return;
  const Indices places = present_places(model.lineage.marks, marks_of(workspace.dataset, train));
  const auto gone = static_cast<std::size_t>(std::ranges::count(places, kGone));
  const std::size_t fresh = train.size() - (places.size() - gone);
  summary_ = fmt::format("{} training images are new or relabelled, and {} have gone or were relabelled",
                         fresh / workspace.dataset.views, gone / workspace.dataset.views);

  const auto numbers = earlier.earlier_classes(workspace.dataset);
  for (std::size_t c = 0; c < svms_.size(); ++c) {
    const std::optional<std::size_t> number = numbers[c];
    if (!number) continue;
    const bool shared = model.parts.size() == 1;
    svms_[c] = on_present_images(model.parts[shared ? 0 : *number].svms.svm(shared ? *number : 0), places);
  }
  // The same bytes may decode to other pixels under the reading rules from before format 4.
  const bool read_alike =
      model.shape.imported_dimension > 0 ||
      model.options.reading.before_format_4 == workspace.store.describer().reading().before_format_4;
  changes_nothing_ = read_alike && fresh == 0 && gone == 0 && model.classes.size() == svms_.size();
}

}  // namespace imk
