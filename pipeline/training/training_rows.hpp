#pragma once

#include "pipeline/rows/block_source.hpp"
#include "pipeline/rows/feature_rows.hpp"
#include "pipeline/runtime/progress.hpp"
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

  // Some ascending rows, numbered from 0 again.
  [[nodiscard]] TrainingRows subset(const Indices& rows) const;

  // Some rows, ascending, with the classes in proportion.
  Indices sample(const Sampling& how);
  // Of some of its images.
  [[nodiscard]] Indices rows_of(Images images) const;
  [[nodiscard]] bool has_pooled_terms() const { return !pooled_terms(source_.encoder(), kernel_.terms).empty(); }
  // Every row's features. The landmarks are rows too.
  FeatureRows features(const Landmarks& landmarks);

  // Keeps the tiles of the whole Gram matrix for a later job.
  void store_whole_gram();
  // Calls `solve` once for each task, on a node that has that whole matrix. The first rank gets the results.
  using SolveTask = std::function<Svm(const PrecomputedGram&, std::size_t task)>;
  std::vector<Svm> on_whole_gram(const io::Key& what, std::vector<double> costs, const SolveTask& solve);

  // Each class against the rest, by batched SMO from `starts`, if there are any. `room` is the bytes that a node can
  // spare for it. The first rank gets the results.
  std::vector<Svm> by_batched_smo(const io::Key& what, const Indices& classes, double cost, std::vector<Svm> starts,
                                  double room);

  // For steps that all ranks take together, from the state that was last kept, or else from the first rank's.
  // `iterate` is given a function that keeps the state.
  template <class State, class Iterate>
  void in_steps(const io::Key& what, State& state, const Iterate& iterate) {
    const io::Key key = key_of(what);
    source_.job().share(state);
    source_.journal().restore(key, state);
    iterate([&] { source_.journal().save(key, state); });
  }

  [[nodiscard]] Progress progress(const std::string& title, std::size_t total) const {
    return {source_.job(), title, total};
  }
  [[nodiscard]] const io::Ranks& ranks() const { return source_.job(); }
  // For the log.
  void note(const std::string& message) const { source_.job().note(source_.job().activity + ": " + message); }

 private:
  [[nodiscard]] io::Key key_of(const io::Key& what) const { return key_.with(what); }

  BlockSource& source_;
  Shared<std::size_t> own_images_;  // of a subset
  Images images_;
  TunedKernel kernel_;
  Targets labels_;
  io::Key key_;
};

}  // namespace imk
