#include "pipeline/stages/fitting/subset_svms.hpp"

#include "io/error.hpp"
#include "io/text.hpp"
#include "pipeline/runtime/tasks.hpp"

namespace imk {
namespace {

Svm solve_subset(BlockSource& source, const SvmProblem& problem, const Encoded& items, const Subset& subset) {
  const Indices& members = subset.members;
  const std::size_t count = PrecomputedGram::cells_for(members.size());
  const auto cells = std::make_unique_for_overwrite<double[]>(count);
  const PrecomputedGram gram({cells.get(), count}, members.size());
  for (const GramTile& tile : lower_tiles(members.size(), KernelKind::kIntermediate)) {
    const auto timer = source.job().time("gram");
    const auto block = source.encoder().block(problem.terms, items, tile.rows, items, tile.columns, tile.diagonal());
    gram.set_block(tile.rows.first, tile.columns.first, tile.rows.size(), tile.columns.size(), block.data());
    stop_if_asked();
  }
  const Targets labels = problem.dataset.labels.subset(pick(problem.train, members));
  Svm svm =
      train_one_against_rest(gram, first_indices(members.size()), labels, subset.label, std::span(&problem.cost, 1))[0];
  svm.support = pick(members, svm.support);
  return svm;
}

}  // namespace

double subset_bytes(std::size_t members) {
  return static_cast<double>(PrecomputedGram::cells_for(members) * sizeof(double)) + svm_cache_bytes(members);
}

double items_bytes(const BlockSource& source, const KernelTerms& terms, double images) {
  std::size_t floats = 0;
  for (const KernelTerm& term : terms) floats += source.encoder().item_floats(term.feature, 0);
  return images * kFloatBytes * static_cast<double>(floats);
}

Indices members_of(const std::vector<Subset>& subsets) {
  Indices all;
  for (const Subset& subset : subsets) all.insert(all.end(), subset.members.begin(), subset.members.end());
  return sorted_set(std::move(all));
}

std::vector<Svm> solve_subsets(BlockSource& source, const SvmProblem& problem, const std::vector<Subset>& subsets,
                               const io::Key& key, double room, const char* advice) {
  const Indices all = members_of(subsets);
  Tasks tasks{"active sets"};
  std::size_t largest = 0;
  for (const Subset& subset : subsets) {
    tasks.costs.push_back(std::pow(static_cast<double>(subset.members.size()), 2));
    largest = std::max(largest, subset.members.size());
  }
  room -= items_bytes(source, problem.terms, static_cast<double>(all.size()));
  if (room < subset_bytes(largest)) {
    throw io::InputError(
        "the exact solver's active set has grown to {} images, which needs {} more a node than --memory "
        "leaves; give more --memory, or {}",
        largest, io::byte_size(subset_bytes(largest) - room), advice);
  }
  tasks.at_once_per_node = static_cast<std::size_t>(room / subset_bytes(largest));

  const Encoded items = source.gather(pick(problem.train, all), features_of(problem.terms));
  return map_tasks<Svm>(source.job(), tasks, [&](std::size_t task) {
    const Subset& subset = subsets[task];
    return source.journal().remember(key.with(static_cast<int>(subset.label), subset.members), [&] {
      Indices places;
      for (const std::size_t member : subset.members) places.push_back(place_in(all, member));
      return solve_subset(source, problem, items.subset(places), subset);
    });
  });
}

}  // namespace imk
