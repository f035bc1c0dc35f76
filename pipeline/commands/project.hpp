#pragma once

#include "pipeline/archive/labeller.hpp"
#include "pipeline/commands/run.hpp"

namespace imk {

// A run folder that is opened to work on all of its stored images. Its methods are collective.
class Project {
 public:
  enum class ModelUse { kNone, kIfPresent, kNeeded };

  // Locks the folder. Throws InputError if it has unlabelled images that it did not extract, or lacks a needed model.
  Project(mpi::World& world, RunRequest request, ModelUse use);

  // Refuses to write over a folder, a run's file, or a file that the run or the command (`also_read`) reads.
  void guard(const std::vector<io::Path>& written, const std::vector<std::string>& also_read = {}) const;
  // Opens the shards, after extracting any that are missing, and the model if there is one. `complete` may add to it.
  void open(const std::function<void(Model&)>& complete = nullptr);

  Run run;
  std::unique_ptr<Archive> archive;
  std::unique_ptr<Labeller> labeller;  // null without a model
  // For each of this rank's examples, how it differs in kind from the model's training images; or an empty string.
  std::vector<std::string> differences;
};

// Collective. The support vectors are held once a node.
Model load_model(Job& job, const io::Path& path);

}  // namespace imk
