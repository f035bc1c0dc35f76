#include "pipeline/training/approximation.hpp"

#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/runtime/stored_record.hpp"
#include "pipeline/training/inner_svms.hpp"

namespace imk {

void describe(io::Like<Approximation> auto& record, const auto& member) {
  member("images", record.images);
  member("landmarks", record.landmarks);
  member("exact", record.exact);
  member("approximate", record.approximate);
}

std::optional<Approximation> measure_approximation(Fit& fit) {
  if (!fit.solver_holds_out()) return std::nullopt;
  const Workspace& workspace = fit.workspace();
  const TuningSample& sample = fit.tuning_sample();
  const std::vector<int> folds = sample.folds(workspace, fit.options().seed);
  if (sorted_set(folds).size() < 2) return std::nullopt;

  const io::Key key = fit.decisions_key().with(fit.tuning_key());
  return first_ranks_record(workspace.job, workspace.run.fits(), "approximation", key, [&] {
    Plan plan = fit.plan();
    const double share = kInnerTrainShare * static_cast<double>(folds.size()) / static_cast<double>(fit.train_size());
    plan.landmarks = whole(std::ceil(share * static_cast<double>(std::min(plan.landmarks, fit.train_size()))));
    Matrix values;
    Indices judged;
    for (const int fold : sorted_set(folds)) {
      Indices train, test;
      for (std::size_t i = 0; i < folds.size(); ++i) (folds[i] == fold ? test : train).push_back(sample.images[i]);
      const SpreadRows decided = fit.decide_inner_fold(fold, plan, train, test);
      append_rows(values, decided.collected(workspace.job.world, decided.total));
      judged.insert(judged.end(), test.begin(), test.end());
    }
    if (!workspace.job.is_first()) return Approximation();
    return Approximation{.images = folds.size(),
                         .landmarks = plan.landmarks,
                         .exact = std::ranges::max(fit.tuning().scores),
                         .approximate = held_out_score(values, workspace.labels(judged), fit.options().balance)};
  });
}

}  // namespace imk
