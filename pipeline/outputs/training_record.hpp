#pragma once

#include "pipeline/model/model.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

// How a labelled input overlaps with the training data of the model that scores it.
enum class Exposure : std::uint8_t { kNone, kSharesGroup, kTrained };

// The data that trained a model. The model stores only its examples' hashes. The members of bags and the names of
// groups, which may identify patients, are only in the index of the run folder.
class TrainingRecord {
 public:
  explicit TrainingRecord(const Model& model);
  // Collective. Reads the members and the groups of the model's examples from the examples of a run folder.
  void look_up_in(const Job& job, const io::Entries& examples);

  // Thread-safe. The example and its members must have their content hashes.
  [[nodiscard]] Exposure exposure_of(const io::Entry& example, Labels labels) const;
  [[nodiscard]] io::Key key() const;
  [[nodiscard]] bool knows_examples() const { return !model_.training_images.empty() || !marks_.empty(); }
  [[nodiscard]] bool knows_members_and_groups() const { return has_index_; }
  [[nodiscard]] bool has_groups() const { return !groups_.empty(); }

 private:
  const Model& model_;
  std::vector<std::uint64_t> marks_;        // sorted; for an old model that stores no content hashes
  Shared<std::uint64_t> members_, groups_;  // hashes, ascending. Bags count as groups.
  bool has_index_ = false;                  // an index was found that lists every example of the model
};

}  // namespace imk
