// Exact: libsvm on each class's active set, and margins from all ranks.
#include <fmt/format.h>

#include <algorithm>

#include "pipeline/stages/fitting/decide.hpp"
#include "pipeline/stages/fitting/subset_svms.hpp"
#include "pipeline/svm/active_set.hpp"

namespace imk {
namespace {

constexpr std::size_t kFirstActiveSet = 1500;
// From runs on real corpora. The rounds together meet the final support about this many times.
constexpr double kLikelyRounds = 8, kLikelyPasses = 2.5;

// A guess at the largest active set of a class: a share of the images, and a larger one of the first few.
double likely_active_set(double train) {
  constexpr double kShare = 0.26, kExtraShare = 0.4, kMostExtra = 1000;
  return kShare * train + std::min(kExtraShare * train, kMostExtra);
}

// `open` holds the positions in `sets` that are not optimal yet.
std::vector<Svm> solve_round(BlockSource& source, const SvmProblem& problem, const std::vector<ActiveSet>& sets,
                             const Indices& open, const io::Key& key) {
  std::vector<Subset> subsets;
  std::size_t largest = 0;
  for (const std::size_t c : open) {
    subsets.push_back({problem.classes[c], sets[c].members});
    largest = std::max(largest, sets[c].members.size());
  }
  source.job().note(fmt::format("{}, round {}: {} classes open, largest active set {}, {} images in all",
                                source.job().activity, sets[open[0]].rounds + 1, open.size(), largest,
                                members_of(subsets).size()));

  // The plan has set aside the likely items and one likely active set.
  const auto train = static_cast<double>(problem.train.size());
  const double likely_items = likely_joint_support(train, static_cast<double>(problem.dataset.classes.size()));
  const double set_aside =
      subset_bytes(whole(likely_active_set(train))) + items_bytes(source, problem.terms, likely_items);
  return solve_subsets(source, problem, subsets, key, problem.plan.solver_room + set_aside, "use --solver distributed");
}

class WorkingSetSolver : public Solver {
 public:
  WorkingSetSolver() : Solver({.name = "working-set", .number = 2}) {}

  [[nodiscard]] Machines solve(BlockSource& source, const SvmProblem& problem) const override;

  [[nodiscard]] Memory memory(const Workload& work, const Plan& plan) const override {
    constexpr double kDecisionCopies = 2;  // as they arrive, and unpacked
    const double items = kept_items(work, plan);
    const double active_set = subset_bytes(whole(likely_active_set(work.largest_train)));
    const double decisions = work.ranks_per_node * kDecisionCopies * kFloatBytes * work.largest_train * work.classes;
    return {.least = items + active_set + decisions + deciding_memory(work, work.largest_train),
            .optional = (std::min(work.classes, work.workers_per_node()) - 1) * active_set,
            .shared = items};
  }

  // The decision values of each round.
  [[nodiscard]] double checkpoint_disk(const Workload& work, const Plan& /*plan*/) const override {
    return kLikelyRounds * kFloatBytes * work.largest_train * work.classes;
  }

  void add_effort(const Workload& work, const Plan& plan, double train, const Speeds& speeds,
                  Effort& effort) const override {
    effort.select += speeds.select * kLikelyRounds * train;
    effort.gram += speeds.gram * kLikelyPasses * train * likely_support(work, plan, train);
    effort.class_svm += kLikelyRounds * libsvm_seconds(likely_active_set(train), work.classes, speeds);
  }
};

Machines WorkingSetSolver::solve(BlockSource& source, const SvmProblem& problem) const {
  const auto timer = source.job().time("svm");
  source.drop_gram();
  const Targets labels = problem.labels();
  const io::Key key =
      revised(source.key(problem.train, problem.terms).with(labels.flat(), problem.cost, "working-set"));
  std::vector<ActiveSet> sets;
  for (const std::size_t label : problem.classes) {
    const std::size_t size = std::clamp<std::size_t>(labels.size() / 4, 6, kFirstActiveSet);
    sets.push_back(ActiveSet::start(labels, label, size));
  }
  source.journal().restore(key, sets);
  while (true) {
    Indices open = first_indices(sets.size());
    std::erase_if(open, [&](std::size_t c) { return sets[c].optimal; });
    if (open.empty()) break;
    const std::vector<Svm> svms = solve_round(source, problem, sets, open, key);
    // The open classes share one pass over the training images.
    const Machines machines = problem.machines(pick(problem.classes, open), svms);
    Matrix decisions = decide(source, problem.train, problem.train, problem.terms, machines);
    source.job().share(decisions);
    std::vector<float> margins(labels.size());
    for (std::size_t c = 0; c < open.size(); ++c) {
      for (std::size_t i = 0; i < labels.size(); ++i) {
        margins[i] = labels.has(i, machines.classes[c]) ? decisions.at(i)[c] : -decisions.at(i)[c];
      }
      sets[open[c]].svm = svms[c];
      sets[open[c]].update(margins);
    }
    source.journal().save(key, sets);
  }
  std::vector<Svm> svms;
  svms.reserve(sets.size());
  for (const ActiveSet& set : sets) svms.push_back(set.svm);
  return problem.machines(problem.classes, svms);
}

}  // namespace

std::unique_ptr<Solver> make_working_set_solver() { return std::make_unique<WorkingSetSolver>(); }

}  // namespace imk
