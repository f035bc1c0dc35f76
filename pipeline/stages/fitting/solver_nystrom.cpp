#include <algorithm>

#include "pipeline/stages/fitting/solvers.hpp"
#include "pipeline/stages/runtime/progress.hpp"
#include "pipeline/stages/runtime/row_router.hpp"
#include "pipeline/svm/nystrom.hpp"

namespace imk {
namespace {

constexpr std::size_t kLandmarksPerClass = 10;  // at least, where there is room

// Each training image against the landmarks, on the rank that owns its chunk.
void add_kernel_rows(BlockSource& source, const SvmProblem& problem, const Indices& landmarks, NystromProblem& to) {
  const Encoded items = source.gather(landmarks);
  RowRouter router(source.job().world, problem.train.size(), landmarks.size());
  const auto compute = [&](const Encoded& batch) {
    const auto values = source.encoder().block(problem.terms, items, {0, items.size()}, batch, {0, batch.size()});
    Matrix rows(batch.size(), items.size());
    for (std::size_t r = 0; r < rows.rows; ++r) {
      for (std::size_t c = 0; c < rows.columns; ++c) rows.at(r)[c] = values[c * rows.rows + r];
    }
    return rows;
  };
  const auto route = [&](const Indices& positions, const Matrix& rows) {
    for (std::size_t r = 0; r < rows.rows; ++r) router.put(positions[r], rows.row(r));
  };
  source.stream(problem.train, source.key(landmarks, problem.terms).with("rows"), compute, route,
                [&] { router.deliver(); });
  to.local = std::move(router.local);
  for (std::size_t i = router.range.first; i < router.range.last; ++i) {
    // The solver numbers the problem's own classes from 0; any other class gets the number after them.
    const auto place =
        std::find(problem.classes.begin(), problem.classes.end(), problem.dataset.labels[problem.train[i]]);
    to.labels.push_back(static_cast<int>(place - problem.classes.begin()));
  }
}

}  // namespace

Machines solve_with_landmarks(BlockSource& source, const SvmProblem& problem) {
  Job& job = source.job();
  const auto timer = job.time("svm");
  const std::vector<int> labels = problem.labels();
  const Indices support = stratified_sample(labels, pick(problem.dataset.contents, problem.train), problem.landmarks,
                                            kLandmarksPerClass, problem.seed);
  const Indices landmarks = pick(problem.train, support);
  NystromProblem primal{.images = labels.size(), .classes = problem.classes.size(), .cost = problem.cost};
  primal.landmark_gram = source.gram(landmarks, problem.terms).matrix(only_layer());
  source.drop_gram();
  job.share(primal.landmark_gram);
  add_kernel_rows(source, problem, landmarks, primal);

  const io::Key key = source.key(problem.train, problem.terms).with(labels, problem.cost, support);
  NystromState state;
  source.journal().restore(key, state);
  Progress progress(job, "Nystrom steps", kNystromSteps);
  NystromSolution solution = solve_nystrom(primal, state, job.reduction(), [&] {
    progress.show(static_cast<std::int64_t>(state.steps));
    source.journal().save(key, state);
  });
  job.note(fmt::format("{}: {} Nystrom steps over {} landmarks", job.activity, state.steps, support.size()));
  for (std::size_t c = 0; c < problem.classes.size(); ++c) {
    if (std::find(labels.begin(), labels.end(), problem.classes[c]) != labels.end()) continue;
    std::fill_n(solution.coefficients.at(c), support.size(), 0.0F);
    solution.biases[c] = kAbsentClass;
  }
  return {problem.classes, support, std::move(solution.coefficients), std::move(solution.biases)};
}

}  // namespace imk
