#pragma once

#include "io/run_folder/run_directory.hpp"
#include "pipeline/archive/archive.hpp"
#include "pipeline/model/classifier.hpp"
#include "pipeline/runtime/journal.hpp"

namespace imk {

// Applies a run folder's model to its archive. The decision values of each chunk stay among the folder's checkpoints
// until there is another model, so predicting, picking and counting compute them once between them, and resume.
class Labeller {
 public:
  // Collective. The archive must have the model's feature types.
  Labeller(const Archive& archive, const io::RunDirectory& run, Model model);

  [[nodiscard]] const Classifier& classifier() const { return classifier_; }
  // Entries x classes, for a chunk of the archive. `loaded` are its descriptors, if the caller has them. Thread-safe.
  [[nodiscard]] Matrix decision_values(const io::Entries& chunk, const io::Shard* loaded = nullptr);
  // Writes the values that this rank has computed.
  void flush() { journal_.flush(); }

  // Collective. `of_values(decision values)` for each of this rank's examples, or Result() for a skipped example.
  template <class Result>
  std::vector<Result> map(const std::function<Result(std::span<const float>)>& of_values) {
    auto all = archive_.map<Result>("predicting", [&](const io::Entries& chunk) {
      const Matrix values = decision_values(chunk);
      std::vector<Result> results(chunk.size());
      for (std::size_t i = 0; i < chunk.size(); ++i) {
        if (chunk[i].problem.empty()) results[i] = of_values(values.row(i));
      }
      return results;
    });
    flush();
    return all;
  }

 private:
  const Archive& archive_;
  Classifier classifier_;
  Journal journal_;
};

}  // namespace imk
