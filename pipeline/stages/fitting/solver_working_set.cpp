// Exact: libsvm on each class's active set, and margins from all ranks.
#include <algorithm>

#include "io/error.hpp"
#include "io/text.hpp"
#include "pipeline/runtime/tasks.hpp"
#include "pipeline/stages/fitting/decide.hpp"
#include "pipeline/stages/fitting/solver.hpp"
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

// What solve_active_set allocates.
double active_set_bytes(std::size_t members) {
  return static_cast<double>(PrecomputedGram::cells_for(members) * sizeof(double)) + svm_cache_bytes(members);
}

// One thread computes the Gram matrix of one class's active set, and solves it.
Svm solve_active_set(BlockSource& source, const SvmProblem& problem, const Encoded& items, const Indices& members,
                     int label) {
  const std::size_t count = PrecomputedGram::cells_for(members.size());
  const auto cells = std::make_unique_for_overwrite<double[]>(count);
  const PrecomputedGram gram({cells.get(), count}, members.size());
  for (const GramTile& tile : lower_tiles(members.size(), KernelKind::kIntermediate)) {
    const auto timer = source.job().time("gram");
    const auto block = source.encoder().block(problem.terms, items, tile.rows, items, tile.columns, tile.diagonal());
    gram.set_block(tile.rows.first, tile.columns.first, tile.rows.size(), tile.columns.size(), block.data());
    stop_if_asked();
  }
  const auto labels = pick(problem.dataset.labels, pick(problem.train, members));
  Svm svm = train_one_against_rest(gram, first_indices(members.size()), labels, label, std::span(&problem.cost, 1))[0];
  svm.support = pick(members, svm.support);
  return svm;
}

// `open` holds the positions in `sets` that are not optimal yet.
std::vector<Svm> solve_round(BlockSource& source, const SvmProblem& problem, const std::vector<ActiveSet>& sets,
                             const Indices& open, const io::Key& key) {
  Indices all;
  Tasks tasks{"active sets"};
  std::size_t largest = 0;
  for (const std::size_t c : open) {
    all.insert(all.end(), sets[c].members.begin(), sets[c].members.end());
    tasks.costs.push_back(std::pow(static_cast<double>(sets[c].members.size()), 2));
    largest = std::max(largest, sets[c].members.size());
  }
  all = sorted_set(std::move(all));

  // The plan has set aside the likely items and one likely active set.
  const auto train = static_cast<double>(problem.train.size());
  const double likely_items = likely_joint_support(train, static_cast<double>(problem.dataset.classes.size()));
  double room = problem.plan.solver_room + active_set_bytes(whole(likely_active_set(train)));
  for (const KernelTerm& term : problem.terms) {
    const double item = kFloatBytes * static_cast<double>(source.encoder().item_floats(term.feature, 0));
    room += (likely_items - static_cast<double>(all.size())) * item;
  }
  if (room < active_set_bytes(largest)) {
    throw io::InputError(
        "the exact solver's active set has grown to {} images, which needs {} more a node than --memory "
        "leaves; give more --memory, or use --solver distributed",
        largest, io::byte_size(active_set_bytes(largest) - room));
  }
  tasks.at_once_per_node = static_cast<std::size_t>(room / active_set_bytes(largest));
  source.job().note(fmt::format("{}, round {}: {} classes open, largest active set {}, {} images in all",
                                source.job().activity, sets[open[0]].rounds + 1, open.size(), largest, all.size()));

  const Encoded items = source.gather(pick(problem.train, all), features_of(problem.terms));
  return map_tasks<Svm>(source.job(), tasks, [&](std::size_t task) {
    const Indices& members = sets[open[task]].members;
    const auto label = static_cast<int>(problem.classes[open[task]]);
    return source.journal().remember(key.with(label, members), [&] {
      Indices places;
      for (const std::size_t member : members) places.push_back(place_in(all, member));
      return solve_active_set(source, problem, items.subset(places), members, label);
    });
  });
}

class WorkingSetSolver : public Solver {
 public:
  WorkingSetSolver() : Solver({.name = "working-set", .number = 2}) {}

  [[nodiscard]] Machines solve(BlockSource& source, const SvmProblem& problem) const override;

  [[nodiscard]] Memory memory(const Workload& work, const Plan& plan) const override {
    constexpr double kDecisionCopies = 2;  // as they arrive, and unpacked
    const double items = kept_items(work, plan);
    const double active_set = active_set_bytes(whole(likely_active_set(work.largest_train)));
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
  const std::vector<int> labels = problem.labels();
  const io::Key key = revised(source.key(problem.train, problem.terms).with(labels, problem.cost, "working-set"));
  std::vector<ActiveSet> sets;
  for (const std::size_t label : problem.classes) {
    const std::size_t size = std::clamp<std::size_t>(labels.size() / 4, 6, kFirstActiveSet);
    sets.push_back(ActiveSet::start(labels, static_cast<int>(label), size));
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
        margins[i] =
            static_cast<std::size_t>(labels[i]) == machines.classes[c] ? decisions.at(i)[c] : -decisions.at(i)[c];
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
