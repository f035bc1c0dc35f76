#pragma once

#include <memory>
#include <string>

#include "io/files.hpp"

namespace imk::io {

// Keeps other jobs out of a folder for as long as it lives. The kernel lets go of it when a job is killed.
class FolderLock {
 public:
  // Makes the folder if need be.
  explicit FolderLock(Path folder);
  // Deletes the lock's file, and the folder if that leaves it empty.
  void remove() const;
  // False on a file system without locks.
  [[nodiscard]] bool effective() const { return effective_; }
  static bool is_held(const Path& folder);

 private:
  Path folder_;
  Descriptor file_;
  bool effective_ = true;
};

// Where everything lies in a run folder. No stored file names the folder, so it can be moved.
class RunDirectory {
 public:
  explicit RunDirectory(Path root) : root_(std::move(root)) {}

  // Throws unless this is a run folder of a format that this release reads.
  void require_run() const;
  // The one that the folder was made with, or for a new folder would be.
  [[nodiscard]] int format_version() const;
  // Makes the folder a run folder if it is new or empty, locks it, and clears what a killed job left half written.
  [[nodiscard]] std::unique_ptr<FolderLock> claim() const;

  [[nodiscard]] const Path& root() const { return root_; }
  [[nodiscard]] Path config() const { return root_ / "config.toml"; }
  [[nodiscard]] Path index() const { return root_ / "index.h5"; }
  [[nodiscard]] Path features() const { return root_ / "features"; }
  [[nodiscard]] Path fits() const { return root_ / "fits"; }
  [[nodiscard]] Path checkpoints() const { return root_ / "checkpoints"; }
  [[nodiscard]] Path plan() const { return root_ / "plan.json"; }
  [[nodiscard]] Path scale() const { return root_ / "scale.json"; }
  [[nodiscard]] Path progress() const { return root_ / "progress.json"; }
  [[nodiscard]] Path images() const { return root_ / "images.csv"; }
  [[nodiscard]] Path predictions() const { return root_ / "predictions.csv"; }
  [[nodiscard]] Path results() const { return root_ / "results.json"; }
  [[nodiscard]] Path timings() const { return root_ / "timings.json"; }
  [[nodiscard]] Path details() const { return root_ / "details.json"; }
  [[nodiscard]] Path sweep() const { return root_ / "sweep.csv"; }
  [[nodiscard]] Path model() const { return root_ / "model.h5"; }
  [[nodiscard]] Path report() const { return root_ / "report.html"; }
  [[nodiscard]] Path figures() const { return root_ / "figures"; }

  // Removes results, model and report if they came from other images or options than `digest` stands for.
  void retire_stale_outputs(const std::string& digest) const;

 private:
  [[nodiscard]] Path marker() const { return root_ / "imk-run.txt"; }

  Path root_;
};

}  // namespace imk::io
