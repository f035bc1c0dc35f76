#pragma once

#include "pipeline/rows/block_source.hpp"
#include "pipeline/runtime/progress.hpp"
#include "pipeline/runtime/row_router.hpp"
#include "pipeline/svm/precomputed.hpp"

namespace imk {

// A kernel, and the same one as a mix of layers that tuning may have computed already.
struct TunedKernel {
  KernelTerms terms, layers;
  LayerMix mix;
};

// All that a solver sees: training images under one kernel, numbered from 0. Behind its methods, the ranks share the
// work, report its progress, and keep what a later job could resume from. `what` names such work, beside the rows and
// their labels. The methods that are not const are collective.
class TrainingRows {
 public:
  TrainingRows(BlockSource& source, Images images, TunedKernel kernel);

  [[nodiscard]] std::size_t size() const { return images_.size(); }
  [[nodiscard]] const Targets& labels() const { return labels_; }
  [[nodiscard]] const std::vector<std::string>& class_names() const { return source_.workspace().dataset.classes; }

  // Some rows, ascending, with the classes in proportion.
  Indices sample(const Sampling& how);
  // The Gram matrix of some rows, on every rank.
  Matrix gram(const Indices& rows);
  // The kernel values of every row against some, in whole chunks on each rank.
  SpreadRows against(const Indices& rows);

  // Keeps the tiles of the whole Gram matrix for a later job.
  void store_whole_gram();
  // Calls `solve` once for each task, on a node that has that whole matrix. The first rank gets the results.
  using SolveTask = std::function<Svm(const PrecomputedGram&, std::size_t task)>;
  std::vector<Svm> on_whole_gram(const io::Key& what, std::vector<double> costs, const SolveTask& solve);

  // Each class against the rest, by batched SMO from `starts`, if there are any. `room` is the bytes that a node can
  // spare for it. The first rank gets the results.
  std::vector<Svm> by_batched_smo(const io::Key& what, const Indices& classes, double cost, std::vector<Svm> starts,
                                  double room);

  // For steps that all ranks take together, from the state that was last kept. `iterate` is given that state, a sum
  // over the ranks, and a function to call after each step.
  template <class State, class Iterate>
  auto in_steps(const io::Key& what, const std::string& title, std::size_t most_steps, const Iterate& iterate) {
    Job& job = source_.job();
    const io::Key key = key_of(what);
    State state;
    source_.journal().restore(key, state);
    Progress progress(job, title, most_steps);
    auto result = iterate(state, job.reduction(), [&] {
      progress.show(static_cast<std::int64_t>(state.steps));
      source_.journal().save(key, state);
    });
    job.note(fmt::format("{}: {} {}", job.activity, state.steps, title));
    return result;
  }

 private:
  [[nodiscard]] io::Key key_of(const io::Key& what) const;

  BlockSource& source_;
  Images images_;
  TunedKernel kernel_;
  Targets labels_;
};

}  // namespace imk
