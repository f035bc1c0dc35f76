#include "mpi/world/shared_array.hpp"

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <string>

#include "mpi/world/handles.hpp"

namespace imk::mpi {
namespace {

// Open MPI needs 5% more space than a window's size. If the allocation fails, it fails on one rank and the other ranks
// hang, so the space is checked beforehand.
constexpr double kWindowMargin = 1.1;

std::runtime_error no_shared_memory(std::size_t size) {
  return std::runtime_error("cannot get " + std::to_string(size >> 20U) +
                            " MB of shared memory; enlarge /dev/shm, or run one rank a node with --threads");
}

}  // namespace

double shared_memory_room() {
  const char* chosen = std::getenv("OMPI_MCA_osc_sm_backing_directory");
  std::error_code unknown;  // on an error, space() reports the largest possible size
  const auto space = std::filesystem::space(chosen != nullptr ? chosen : "/dev/shm", unknown);
  return is_simulated() ? HUGE_VAL : static_cast<double>(space.available) / kWindowMargin;
}

struct SharedBytes::Storage {
  MPI_Win window = MPI_WIN_NULL;
  std::unique_ptr<std::uint64_t[]> heap;  // NOLINT(*-c-arrays): instead of a window, if the node has one rank
};

SharedBytes::SharedBytes(World& world, std::size_t size) : world_(world), storage_(std::make_unique<Storage>()) {
  const std::size_t words = size / sizeof(std::uint64_t) + 1;
  std::uint64_t* start = nullptr;
  int status = MPI_SUCCESS;
  const bool checks_room = world.node_size() > 1 && world.node_rank() == 0;
  if (checks_room && static_cast<double>(size) > shared_memory_room()) throw no_shared_memory(size);
  world.collective([&] {
    if (world.node_size() == 1) return;
    // Each rank allocates an equal segment, and MPI makes the segments contiguous.
    auto segment = static_cast<MPI_Aint>((words / world.node_size() + 1) * sizeof(std::uint64_t));
    MPI_Comm_set_errhandler(world.handles_->node, MPI_ERRORS_RETURN);
    status = MPI_Win_allocate_shared(segment, 1, MPI_INFO_NULL, world.handles_->node, &start, &storage_->window);
    int unit = 0;
    if (status == MPI_SUCCESS) MPI_Win_shared_query(storage_->window, 0, &segment, &unit, &start);
  });
  if (status != MPI_SUCCESS) throw no_shared_memory(size);
  if (world.node_size() == 1) {
    storage_->heap = std::make_unique_for_overwrite<std::uint64_t[]>(words);  // NOLINT(*-c-arrays)
    start = storage_->heap.get();
  }
  bytes_ = std::as_writable_bytes(std::span(start, words)).first(size);
}

SharedBytes::~SharedBytes() {
  // MPI_Win_free waits for the other ranks. After a failure they may never arrive, and the job is ending anyway.
  if (storage_->window == MPI_WIN_NULL && world_.nodes() == 1) return;
  if (std::uncaught_exceptions() > 0 || world_.failure_known_) return;
  try {
    world_.barrier();
  } catch (const PeerFailure&) {
    return;  // the next collective throws it again
  }
  if (storage_->window != MPI_WIN_NULL) MPI_Win_free(&storage_->window);
}

void SharedBytes::publish() { world_.barrier(); }

void SharedBytes::merge_bytes(std::vector<std::size_t> starts, std::size_t unit) {
  publish();
  if (world_.nodes() == 1) return;
  for (std::size_t& start : starts) start *= unit;
  world_.among_node_leaders(
      [&] { gather_in_place(world_.handles_->leaders, bytes_.first(starts.back()), starts, world_.message_limit_); });
}

}  // namespace imk::mpi
