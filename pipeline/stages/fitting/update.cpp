#include "pipeline/stages/fitting/update.hpp"

#include <fmt/format.h>

#include "pipeline/stages/fitting/decide.hpp"
#include "pipeline/stages/fitting/subset_svms.hpp"
#include "pipeline/svm/active_set.hpp"

namespace imk {
namespace {

constexpr double kMostUnchecked = 0.2;          // of the training images
constexpr std::size_t kLargestSubset = 16'000;  // whose matrix takes 2 GB
constexpr std::size_t kGone = SIZE_MAX;

// For each of the old marks, its position among the present ones. Copies pair off one by one.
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

}  // namespace

std::vector<std::uint64_t> marks_of(const Dataset& dataset, const Indices& images) {
  std::vector<std::uint64_t> marks;
  marks.reserve(images.size());
  for (const std::size_t image : images) {
    marks.push_back(io::Key().with(dataset.contents[image], dataset.text_of(dataset.labels.of(image))).value());
  }
  return marks;
}

Update::Update(const Inheritance& earlier, const Workspace& workspace, const Indices& train, const Plan& plan)
    : kept_(workspace.class_count()), images_(train.size()) {
  const Model& model = earlier.model();
  const std::size_t earlier_images = model.lineage.marks.empty() ? images_ : model.lineage.marks.size();
  calibrated_images_ = std::min(earlier_images, plan.tune_sample);
  // Under other rules, the same bytes may be another picture.
  const bool read_alike =
      model.shape.imported_dimension > 0 ||
      model.options.reading.before_format_4 == workspace.store.describer().reading().before_format_4;
  compared_ = read_alike && !model.lineage.marks.empty();
  if (!compared_) return;
  const Indices places = present_places(model.lineage.marks, marks_of(workspace.dataset, train));
  gone_ = static_cast<std::size_t>(std::count(places.begin(), places.end(), kGone));
  const Indices seen = sorted_set(places), all = first_indices(images_);
  std::set_difference(all.begin(), all.end(), seen.begin(), seen.end(), std::back_inserter(fresh_));
  unchecked_ = model.lineage.unchecked + std::max(fresh_.size(), gone_);

  const auto numbers = earlier.earlier_classes(workspace.dataset);
  for (std::size_t c = 0; c < kept_.size(); ++c) {
    if (!numbers[c]) continue;
    const bool shared = model.parts.size() == 1;
    const Machines& machines = model.parts[shared ? 0 : *numbers[c]].machines;
    const Svm old = machines.svm(shared ? *numbers[c] : 0);
    if (old.support.empty()) continue;  // it had no images, or no others
    Kept& kept = kept_[c].emplace(Kept{{.bias = old.bias, .outcome = old.outcome}});
    for (std::size_t s = 0; s < old.support.size(); ++s) {
      const std::size_t place = places.at(old.support[s]);
      kept.whole = kept.whole && place != kGone;
      if (place == kGone) continue;
      kept.svm.support.push_back(place);
      kept.svm.coefficients.push_back(old.coefficients[s]);
    }
  }
  const bool definite = model.options.kernel.kind == KernelKind::kIntermediate;
  const bool few = static_cast<double>(unchecked_) <= kMostUnchecked * static_cast<double>(images_);
  partial_ = (fresh_.empty() && gone_ == 0) || (definite && plan.solver().traits.exact && few && saves_work());
}

// Whether the classes' own matrices would have at most half as many values as the solver computes: a column for each
// image of the joint support.
bool Update::saves_work() const {
  double own_values = 0;
  std::vector<Subset> supports;
  for (const auto& kept : kept_) {
    if (!kept) continue;
    const std::size_t members = kept->svm.support.size() + fresh_.size();
    if (members > kLargestSubset) return false;
    own_values += std::pow(static_cast<double>(members), 2) / 2;
    supports.push_back({.members = kept->svm.support});
  }
  return 2 * own_values <= static_cast<double>(images_) * static_cast<double>(members_of(supports).size());
}

std::string Update::summary() const {
  const std::string changes = fmt::format(
      "{} training images are new or relabelled, and {} have gone or were relabelled; ", fresh_.size(), gone_);
  return (compared_ ? changes : "") +
         (partial_ ? "each old class is solved on its support and the new images near its margin"
                   : "the SVMs are solved on all images");
}

std::vector<Indices> Update::newcomers(BlockSource& source, const SvmProblem& problem, const Indices& classes) const {
  std::vector<Indices> chosen(classes.size(), fresh_);
  if (fresh_.empty() || classes.empty()) return chosen;
  std::vector<Svm> svms;
  for (const std::size_t label : classes) svms.push_back(kept_[label].value_or(Kept()).svm);
  const Machines machines = merge_svms(classes, svms);
  // The subsets will need no other items.
  const Indices needed = members_of({{.members = machines.support}, {.members = fresh_}});
  source.gather(pick(problem.train, needed), features_of(problem.terms));
  const Matrix values = decide(source, pick(problem.train, fresh_), problem.train, problem.terms, machines);

  for (std::size_t c = 0; source.job().world.is_root() && c < classes.size(); ++c) {
    if (!kept_[classes[c]].value_or(Kept()).whole) continue;  // what is left of it judges nothing
    chosen[c].clear();
    bool violated = false;
    for (std::size_t r = 0; r < fresh_.size(); ++r) {
      const bool own = problem.dataset.labels.has(problem.train[fresh_[r]], classes[c]);
      const float margin = own ? values.at(r)[c] : -values.at(r)[c];
      violated = violated || margin < kViolation;
      if (margin < kNearMargin) chosen[c].push_back(fresh_[r]);
    }
    if (!violated) chosen[c].clear();
  }
  source.job().share(chosen);
  return chosen;
}

Machines Update::solve(BlockSource& source, const SvmProblem& problem) const {
  if (!partial_) return problem.plan.solver().solve(source, problem);
  Job& job = source.job();
  const auto timer = job.time("svm");
  Indices old_classes;
  SvmProblem of_new = problem;
  of_new.classes.clear();
  for (const std::size_t label : problem.classes) (kept_[label] ? old_classes : of_new.classes).push_back(label);

  std::vector<Svm> svms(problem.classes.size());
  const auto svm_of = [&](std::size_t label) -> Svm& { return svms[place_in(problem.classes, label)]; };
  if (!of_new.classes.empty()) {
    const Machines solved = problem.plan.solver().solve(source, of_new);
    for (std::size_t c = 0; job.world.is_root() && c < solved.classes.size(); ++c)
      svm_of(solved.classes[c]) = solved.svm(c);
    source.drop_items();
  }

  const std::vector<Indices> joining = newcomers(source, problem, old_classes);
  std::vector<Subset> subsets;
  for (std::size_t c = 0; c < old_classes.size(); ++c) {
    const Kept kept = kept_[old_classes[c]].value_or(Kept());
    svm_of(old_classes[c]) = kept.svm;
    if (kept.whole && joining[c].empty()) continue;
    subsets.push_back({old_classes[c], members_of({{.members = kept.svm.support}, {.members = joining[c]}})});
  }
  if (!subsets.empty()) {
    const io::Key key = source.key(problem.train, problem.terms).with(problem.labels().flat(), problem.cost, "update");
    const double room = problem.plan.solver_room + items_bytes(source, problem.terms, static_cast<double>(images_)) /
                                                       static_cast<double>(job.world.nodes());
    std::vector<Svm> solved = solve_subsets(source, problem, subsets, key, room, "train without --from");
    for (std::size_t s = 0; s < subsets.size(); ++s) svm_of(subsets[s].label) = std::move(solved[s]);
  }
  return problem.machines(problem.classes, svms);
}

}  // namespace imk
