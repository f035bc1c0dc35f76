#pragma once

#include <memory>
#include <string>

#include "io/run_folder/folder_lock.hpp"
#include "io/system/files.hpp"
#include "io/text/json.hpp"

namespace imk::io {

// The layout of a run folder. No stored file contains the folder's path, so the folder can be moved.
class RunDirectory {
 public:
  explicit RunDirectory(Path root) : root_(std::move(root)) {}

  [[nodiscard]] bool exists() const { return file_state(marker()).problem.empty(); }
  // Throws unless this is a run folder of a format that this release reads.
  void require_run() const;
  // Whether the folder's marker has an earlier format version. `begin_outputs` updates the marker.
  [[nodiscard]] bool is_from_earlier_release() const;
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
  [[nodiscard]] Path basis() const { return root_ / "basis.h5"; }
  [[nodiscard]] Path cpus() const { return root_ / "cpus.json"; }
  [[nodiscard]] Path picks() const { return root_ / "picks.json"; }
  [[nodiscard]] Path progress() const { return root_ / "progress.json"; }
  [[nodiscard]] Path images() const { return root_ / "images.csv"; }
  [[nodiscard]] Path predictions() const { return root_ / "predictions.csv"; }
  [[nodiscard]] Path probabilities() const { return root_ / "probabilities.csv"; }
  [[nodiscard]] Path suspects() const { return root_ / "suspects.csv"; }
  [[nodiscard]] Path results() const { return root_ / "results.json"; }
  [[nodiscard]] Path timings() const { return root_ / "timings.json"; }
  [[nodiscard]] Path details() const { return root_ / "details.json"; }
  [[nodiscard]] Path sweep() const { return root_ / "sweep.csv"; }
  [[nodiscard]] Path model() const { return root_ / "model.h5"; }
  [[nodiscard]] Path report() const { return root_ / "report.html"; }
  [[nodiscard]] Path figures() const { return root_ / "figures"; }

  [[nodiscard]] std::vector<Path> outputs() const {
    return {report(), model(), sweep(), results(), predictions(), probabilities(), suspects()};
  }

  // Declares that outputs written from now on are for the images and options that hash to `digest`. Outputs of another
  // digest stay, and count as outdated until `note_written` names them.
  void begin_outputs(const std::string& digest) const;
  void note_written(const std::vector<Path>& written) const;
  // Both are false for an output that does not exist.
  [[nodiscard]] bool is_current(const Path& output) const;
  [[nodiscard]] bool is_outdated(const Path& output) const;

  // The small files that hold the run's options, plan, progress and marker.
  [[nodiscard]] std::vector<Path> settings_files() const;
  // Every file and folder that a command may write or delete here. Other names are the user's.
  [[nodiscard]] std::vector<Path> managed_files() const;

 private:
  [[nodiscard]] Path marker() const { return root_ / "imk-run.txt"; }
  [[nodiscard]] Path earlier_outputs() const { return root_ / "earlier-outputs.json"; }
  [[nodiscard]] int format_version() const;
  [[nodiscard]] std::string present_digest() const;
  // Maps the file name of each output from before the marker's digest to the digest that it was written under.
  [[nodiscard]] Json earlier_digests() const;

  Path root_;
};

}  // namespace imk::io
