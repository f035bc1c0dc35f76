#include "pipeline/training/training_rows.hpp"

#include "pipeline/training/batched_svms.hpp"

namespace imk {

TrainingRows::TrainingRows(BlockSource& source, Images images, TunedKernel kernel)
    : source_(source),
      images_(images),
      kernel_(std::move(kernel)),
      labels_(source.workspace().labels(images)),
      key_(source.key(images, kernel_.terms).with(labels_.flat())) {}

TrainingRows TrainingRows::subset(const Indices& rows) const {
  const Shared<std::size_t> images(pick(images_, rows));
  TrainingRows some(source_, images, kernel_);
  some.own_images_ = images;
  return some;
}

Indices TrainingRows::rows_of(Images images) const {
  Indices rows;
  for (const std::size_t image : images) rows.push_back(place_in(images_, image));
  return rows;
}

Indices TrainingRows::sample(const Sampling& how) { return rows_of(source_.workspace().sample_of(images_, how)); }

FeatureRows TrainingRows::features(const Landmarks& landmarks) {
  source_.drop_all();
  return {source_, images_, kernel_.terms, {pick(images_, landmarks.whole), pick(images_, landmarks.pooled)}};
}

void TrainingRows::store_whole_gram() {
  source_.gram(images_, kernel_.layers);
  source_.journal().flush();
}

std::vector<Svm> TrainingRows::on_whole_gram(const io::Key& what, std::vector<double> costs, const SolveTask& solve) {
  Tasks tasks{"SVMs", std::move(costs)};
  const PrecomputedGram gram = source_.gram(images_, kernel_.layers).for_libsvm(kernel_.mix, tasks);
  const io::Key key = key_of(what).with(imk::key_of(kernel_.layers));
  const auto solve_once = [&](std::size_t task) {
    return source_.journal().remember(key.with(task), [&] { return solve(gram, task); });
  };
  auto svms = map_tasks<Svm>(source_.job(), tasks, solve_once);
  source_.drop_gram();
  return svms;
}

std::vector<Svm> TrainingRows::by_batched_smo(const io::Key& what, const Indices& classes, double cost,
                                              std::vector<Svm> starts, double room) {
  SpreadItems& rows = source_.spread(images_, features_of(kernel_.terms));
  const bool mirror = mirrored(classes, source_.workspace().dataset);
  SvmBatch batch{.family = {kernel_.terms, {only_layer()}},
                 .own_folds = std::vector<int>(rows.own_rows().size()),
                 .costs = {cost},
                 .starts = std::move(starts),
                 .key = key_of(what).with(classes),
                 .shrinks = true};
  for (const std::size_t label : classes) batch.problems.push_back({.label = static_cast<int>(label)});
  if (mirror) batch.problems.pop_back();
  for (const Svm& start : batch.starts) batch.key = batch.key.with(start.support, start.coefficients);

  std::vector<std::pair<std::size_t, Svm>> own;
  const auto take = [&](std::size_t /*cost*/, const SmoRounds::Problem& solved, Outcome outcome) {
    if (!solved.state) return;
    Svm svm = solved.state->svm();
    svm.outcome = outcome;
    own.emplace_back(solved.number, svm);
    if (!mirror) return;
    for (double& coefficient : svm.coefficients) coefficient = -coefficient;
    svm.bias = solved.verdict.mirrored_bias();
    own.emplace_back(1, std::move(svm));
  };
  solve_batch(source_, rows, batch, room, take);
  std::vector<Svm> svms(source_.job().is_first() ? classes.size() : 0);
  for (auto& [number, svm] : source_.job().collect(std::move(own))) svms[number] = std::move(svm);
  return svms;
}

}  // namespace imk
