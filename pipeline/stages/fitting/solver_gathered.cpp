#include <algorithm>

#include "pipeline/stages/fitting/solvers.hpp"
#include "pipeline/stages/runtime/tasks.hpp"

namespace imk {

Machines solve_gathered(BlockSource& source, const SvmProblem& problem) {
  GatheredGram& blocks = source.gram(problem.train, problem.layers);
  const auto timer = source.job().time("svm");
  const std::vector<int> labels = problem.labels();
  const Indices everyone = first_indices(labels.size());
  const io::Key key = source.key(problem.train, problem.layers).with(key_of(problem.terms), labels, problem.cost);
  Tasks tasks{"SVMs"};
  for (const std::size_t label : problem.classes) {
    tasks.costs.push_back(std::sqrt(1 + static_cast<double>(std::count(labels.begin(), labels.end(), label))));
  }
  const PrecomputedGram gram = blocks.for_libsvm(problem.mix, tasks);
  const auto svms = map_tasks<Svm>(source.job(), tasks, [&](std::size_t task) {
    const auto label = static_cast<int>(problem.classes[task]);
    return source.journal().remember(key.with(label), [&] {
      return train_one_against_rest(gram, everyone, labels, label, std::span(&problem.cost, 1))[0];
    });
  });
  source.drop_gram();
  return problem.machines(problem.classes, svms);
}

}  // namespace imk
