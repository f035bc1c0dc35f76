#pragma once

#include "pipeline/commands/run.hpp"

// The commands that work on a run folder. All are collective.
namespace imk {

// Both 'imk run' and 'imk sweep'.
void run_command(mpi::World& world, const RunRequest& request);
// --check. Refuses whatever the options and the listing show to be wrong on any machine, and writes nothing.
void check_command(mpi::World& world, const RunRequest& request);
void extract_command(mpi::World& world, const RunRequest& request);
void cluster_command(mpi::World& world, const RunRequest& request);
void gram_command(mpi::World& world, const RunRequest& request);
void evaluate_command(mpi::World& world, const RunRequest& request);
// If the request has an update, this updates that model from the folder's index.
void train_command(mpi::World& world, RunRequest request);
// 'imk train --from', which lists the corpus again.
void update_command(mpi::World& world, RunRequest request);
void report_command(mpi::World& world, RunRequest request);

struct ExportRequest {
  std::size_t fold = 0;
  bool for_libsvm = false;
  io::Path output;
  std::string config_file;  // that the options came from, if any
};
void export_command(mpi::World& world, const RunRequest& request, const ExportRequest& wanted);
void export_vectors_command(mpi::World& world, const RunRequest& request, const io::Path& output);

}  // namespace imk
