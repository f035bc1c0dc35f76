// Start-up, the health check and the end of a job.
#include "mpi/world/world.hpp"

#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "mpi/world/handles.hpp"

namespace imk::mpi {
namespace {

constexpr double kHealthCheckSeconds = 0.2;

// Within one host, Open MPI needs neither its helper daemon nor its search for network cards, which cost 0.3 s.
void shorten_start_up() {
  const char* all = std::getenv("OMPI_COMM_WORLD_SIZE");
  const char* local = std::getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
  const bool alone = all == nullptr && std::getenv("PMIX_RANK") == nullptr && std::getenv("PMI_RANK") == nullptr;
  if (alone) {
    setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
    // Processes without a launcher would share one session folder, which one may delete while another is starting.
    setenv("OMPI_MCA_orte_create_session_dirs", "0", 0);
  }
  if (alone || (all != nullptr && local != nullptr && std::string_view(all) == local)) setenv("OMPI_MCA_pml", "ob1", 0);
}

struct CoreAllotment {
  int cores;       // a core that n ranks may use counts as 1/n
  bool is_shared;  // whether another rank may use any of the cores
};

CoreAllotment allotted_cores(MPI_Comm node) {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  sched_getaffinity(0, sizeof mask, &mask);
  std::vector<int> users(CPU_SETSIZE);
  for (std::size_t core = 0; core < users.size(); ++core) users[core] = CPU_ISSET(core, &mask) ? 1 : 0;
  MPI_Allreduce(MPI_IN_PLACE, users.data(), CPU_SETSIZE, MPI_INT, MPI_SUM, node);
  double share = 1e-6;
  for (std::size_t core = 0; core < users.size(); ++core) share += CPU_ISSET(core, &mask) ? 1.0 / users[core] : 0;
  return {std::max(1, static_cast<int>(share)), share < CPU_COUNT(&mask)};
}

std::size_t ask(int (*question)(MPI_Comm, int*), MPI_Comm communicator) {
  int answer = 0;
  question(communicator, &answer);
  return static_cast<std::size_t>(answer);
}

// For tests: with IMK_TEST_NODE_SIZE=N, every N consecutive ranks of a host count as a separate node. With -N, the
// ranks are assigned to N nodes round-robin.
int part_of_host(MPI_Comm host) {
  const char* node_size = std::getenv("IMK_TEST_NODE_SIZE");
  if (node_size == nullptr) return 0;
  const int rank = static_cast<int>(ask(MPI_Comm_rank, host)), size = std::atoi(node_size);
  return size < 0 ? rank % -size : rank / std::max(1, size);
}

}  // namespace

double now() { return MPI_Wtime(); }

bool is_simulated() {
#ifdef IMK_SIMGRID
  return true;
#else
  return false;
#endif
}

std::string library_version() {
  std::string version(MPI_MAX_LIBRARY_VERSION_STRING, '\0');
  int length = 0;
  MPI_Get_library_version(version.data(), &length);
  return version.substr(0, version.find_first_of(std::string_view(",\n\0", 3)));
}

int World::run(const std::function<int(World&)>& body) {
  shorten_start_up();
  // Only Open MPI's "sm" component creates shared windows, the only kind that imk uses. Sites often force another one.
  setenv("OMPI_MCA_osc", "sm", 1);
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  int status = 0;
  {
    World world;
    status = body(world);
  }
  MPI_Finalize();
  return status;
}

World::World() : handles_(std::make_unique<Handles>()) {
  rank_ = ask(MPI_Comm_rank, MPI_COMM_WORLD);
  size_ = ask(MPI_Comm_size, MPI_COMM_WORLD);
  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  const CoreAllotment allotment = allotted_cores(host);
  cores_ = allotment.cores;
  shares_cores_ = allotment.is_shared;
  MPI_Comm_split(host, part_of_host(host), 0, &handles_->node);
  MPI_Comm_free(&host);
  node_rank_ = ask(MPI_Comm_rank, handles_->node);

  MPI_Comm_split(MPI_COMM_WORLD, node_rank_ == 0 ? 0 : MPI_UNDEFINED, 0, &handles_->leaders);
  if (node_rank_ == 0) node_ = ask(MPI_Comm_rank, handles_->leaders);
  MPI_Bcast(&node_, sizeof node_, MPI_BYTE, 0, handles_->node);
  node_of_ = allgather(std::vector{node_});
  node_ranks_.resize(*std::max_element(node_of_.begin(), node_of_.end()) + 1);
  for (std::size_t rank = 0; rank < size_; ++rank) node_ranks_[node_of_[rank]].push_back(rank);
}

World::~World() {
  if (handles_->leaders != MPI_COMM_NULL) MPI_Comm_free(&handles_->leaders);
  MPI_Comm_free(&handles_->node);
}

void World::start_health_check(bool failed, bool busy, std::int64_t progress, std::span<const std::int64_t> terms) {
  handles_->local_health = {failed ? 1 : 0, busy ? 1 : 0, progress};
  std::ranges::copy(terms, &handles_->local_health[Handles::kTerms]);
  if (is_simulated()) {
    MPI_Allreduce(handles_->local_health.data(), handles_->summed_health.data(), Handles::kHealthFields, MPI_INT64_T,
                  MPI_SUM, MPI_COMM_WORLD);
    return;
  }
  MPI_Iallreduce(handles_->local_health.data(), handles_->summed_health.data(), Handles::kHealthFields, MPI_INT64_T,
                 MPI_SUM, MPI_COMM_WORLD, &handles_->health_check);
  last_health_check_ = now();
}

void World::throw_if_peer_failed() {
  if (handles_->summed_health[Handles::kFailed] == 0) return;
  failure_known_ = true;
  throw PeerFailure();
}

std::optional<std::int64_t> World::poll(std::int64_t progress) {
  if (failure_known_) throw PeerFailure();
  if (size_ == 1) return progress;
  if (handles_->health_check == MPI_REQUEST_NULL) {
    if (is_simulated() || now() - last_health_check_ < kHealthCheckSeconds) return std::nullopt;
    start_health_check(false, true, progress);
  }
  int complete = 0;
  MPI_Test(&handles_->health_check, &complete, MPI_STATUS_IGNORE);
  if (complete == 0) return std::nullopt;
  throw_if_peer_failed();
  others_wait_ = handles_->summed_health[Handles::kBusy] < static_cast<std::int64_t>(size_);
  return handles_->summed_health[Handles::kProgress];
}

void World::check_health(std::int64_t progress, const std::function<void(std::int64_t)>& report,
                         std::span<std::int64_t> terms) {
  if (failure_known_) throw PeerFailure();
  if (size_ == 1) return;
  without_health_check([&] {
    do {
      if (handles_->health_check == MPI_REQUEST_NULL) start_health_check(false, false, progress, terms);
      if (handles_->health_check != MPI_REQUEST_NULL) MPI_Wait(&handles_->health_check, MPI_STATUS_IGNORE);
      throw_if_peer_failed();
      if (report) report(handles_->summed_health[Handles::kProgress]);
    } while (handles_->summed_health[Handles::kBusy] > 0);
  });
  others_wait_ = false;
  std::copy_n(&handles_->summed_health[Handles::kTerms], terms.size(), terms.begin());
}

void World::wait_for_all(std::int64_t progress, const std::function<void(std::int64_t)>& report) {
  check_health(progress, report, {});
}

void World::without_health_check(const std::function<void()>& body) {
  const double start = now();
  std::atomic_thread_fence(std::memory_order_seq_cst);
  body();
  std::atomic_thread_fence(std::memory_order_seq_cst);
  communication_seconds_ += now() - start;
}

void World::collective(const std::function<void()>& body) {
  barrier();
  without_health_check(body);
}

void World::among_node_leaders(const std::function<void()>& body) {
  without_health_check([&]() noexcept {
    if (node_rank_ == 0) body();
    std::atomic_thread_fence(std::memory_order_seq_cst);
    char done = 0;
    MPI_Bcast(&done, 1, MPI_CHAR, 0, handles_->node);
  });
}

World::ExitStatus World::agree_on_status(int status) {
  while (!failure_known_) {
    if (handles_->health_check == MPI_REQUEST_NULL) start_health_check(status != 0, false, 0);
    MPI_Wait(&handles_->health_check, MPI_STATUS_IGNORE);
    failure_known_ = handles_->summed_health[Handles::kFailed] > 0;
    if (!failure_known_ && handles_->summed_health[Handles::kBusy] == 0) return {};
  }
  std::array<int, 2> lowest{status == 0 ? std::numeric_limits<int>::max() : status, static_cast<int>(rank_)};
  MPI_Allreduce(MPI_IN_PLACE, lowest.data(), 1, MPI_2INT, MPI_MINLOC, MPI_COMM_WORLD);
  failure_known_ = false;
  return {lowest[0], lowest[1] == static_cast<int>(rank_)};
}

}  // namespace imk::mpi
