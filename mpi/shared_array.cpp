#include "mpi/shared_array.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include "mpi/handles.hpp"

namespace imk::mpi {
namespace {

// MPI libraries copy a reduction's operand, so large merges go in pieces of this many 64-bit words.
constexpr std::size_t kMergeWords = std::size_t{1} << 21;

}  // namespace

struct SharedBytes::Storage {
  MPI_Win window = MPI_WIN_NULL;
  // For a rank that has its node to itself. calloc leaves each page to the thread that first writes it.
  std::unique_ptr<void, void (*)(void*)> own{nullptr, std::free};
  std::span<std::uint64_t> words;
};

SharedBytes::SharedBytes(World& world, std::size_t size) : world_(world), storage_(std::make_unique<Storage>()) {
  const std::size_t words = size / sizeof(std::uint64_t) + 1;
  std::uint64_t* start = nullptr;
  int status = MPI_SUCCESS;
  world.collective([&] {
    if (world.node_size() == 1) return;
    // Equal shares, which MPI lays end to end.
    auto own = static_cast<MPI_Aint>((words / world.node_size() + 1) * sizeof(std::uint64_t));
    MPI_Comm_set_errhandler(world.handles_->node, MPI_ERRORS_RETURN);
    status = MPI_Win_allocate_shared(own, 1, MPI_INFO_NULL, world.handles_->node, &start, &storage_->window);
    int unit = 0;
    if (status == MPI_SUCCESS) MPI_Win_shared_query(storage_->window, 0, &own, &unit, &start);
  });
  if (status != MPI_SUCCESS) {
    throw std::runtime_error("cannot get " + std::to_string(size >> 20) +
                             " MB of shared memory; enlarge /dev/shm, or run one rank a node with --threads");
  }
  if (world.node_size() == 1) {
    storage_->own.reset(std::calloc(words, sizeof(std::uint64_t)));
    if (!storage_->own) throw std::bad_alloc();
    start = static_cast<std::uint64_t*>(storage_->own.get());
  } else {
    const std::size_t rank = world.node_rank(), ranks = world.node_size();
    std::fill(start + words * rank / ranks, start + words * (rank + 1) / ranks, 0);
  }
  storage_->words = {start, words};
  bytes_ = std::as_writable_bytes(storage_->words).first(size);
  publish();
}

SharedBytes::~SharedBytes() {
  // Freeing waits for the other ranks. After a failure they may never come, and the job is ending anyway.
  if (storage_->window == MPI_WIN_NULL && world_.nodes() == 1) return;
  if (std::uncaught_exceptions() > 0 || world_.failure_known_) return;
  try {
    world_.barrier();
  } catch (const PeerFailure&) {
    return;  // the next collective throws it again
  }
  if (storage_->window != MPI_WIN_NULL) MPI_Win_free(&storage_->window);
}

void SharedBytes::publish() {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  world_.barrier();
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

void SharedBytes::merge() {
  publish();
  if (world_.nodes() == 1) return;
  world_.collective([&] {
    if (world_.node_rank() != 0) return;
    in_pieces(storage_->words, std::min(kMergeWords, world_.message_limit_), [&](std::uint64_t* piece, int count) {
      MPI_Allreduce(MPI_IN_PLACE, piece, count, MPI_UINT64_T, MPI_BOR, world_.handles_->leaders);
    });
  });
  publish();
}

}  // namespace imk::mpi
