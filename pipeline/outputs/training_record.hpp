#pragma once

#include "io/run_folder/run_directory.hpp"
#include "pipeline/model/model.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

// What a labelled input has to do with the training of the model that scores it.
enum class Exposure : std::uint8_t { kNone, kSharesGroup, kTrained };

// What trained a model. The model knows its examples' hashes. Their members and their groups, whose names may be those
// of patients, are only in the index of its run folder.
class TrainingRecord {
 public:
  // From the model alone.
  explicit TrainingRecord(const Model& model);
  // Collective. Adds what the index of a folder says of the model's examples.
  void look_up_in(const Job& job, const io::RunDirectory& run);

  // For any thread. The example has its hash, and so do its members.
  [[nodiscard]] Exposure exposure_of(const io::Entry& example, Labels labels) const;
  [[nodiscard]] io::Key key() const;
  [[nodiscard]] bool knows_examples() const { return !model_.training_images.empty() || !marks_.empty(); }
  [[nodiscard]] bool knows_members_and_groups() const { return has_index_; }
  [[nodiscard]] bool has_groups() const { return !groups_.empty(); }

 private:
  const Model& model_;
  std::vector<std::uint64_t> marks_;        // ascending, of a model that has no hashes
  Shared<std::uint64_t> members_, groups_;  // hashes, ascending. Bags count as groups.
  bool has_index_ = false;                  // with every example of the model
};

}  // namespace imk
