#pragma once

#include <atomic>
#include <exception>
#include <limits>
#include <memory>
#include <optional>

#include "mpi/communicator/communicator.hpp"

namespace imk::mpi {

// Thrown on the healthy ranks once another rank has called World::agree_on_status with a failure.
struct PeerFailure : std::exception {
  [[nodiscard]] const char* what() const noexcept override { return "another rank failed"; }
};

struct Handles;
class NodeRelay;

// All ranks of the job, over MPI. Every collective opens with a health check: a short allreduce that a failed rank
// joins too. So a failure on one rank becomes a PeerFailure on all others, and never a hang. After any collective, a
// rank sees what the other ranks of its node wrote to shared memory before it. Only the main thread may communicate.
class World final : public Communicator {
 public:
  // Starts MPI, runs `body`, ends MPI, and returns what `body` returned.
  static int run(const std::function<int(World&)>& body);
  ~World() override;

  [[nodiscard]] std::size_t nodes() const { return node_ranks_.size(); }
  // This rank's node. The root is the first rank of node 0.
  [[nodiscard]] std::size_t node() const { return node_; }
  [[nodiscard]] const std::vector<std::size_t>& ranks_of(std::size_t node) const { return node_ranks_[node]; }
  [[nodiscard]] std::size_t node_of(std::size_t rank) const { return node_of_[rank]; }
  [[nodiscard]] std::size_t node_rank() const { return node_rank_; }
  [[nodiscard]] std::size_t node_size() const { return ranks_of(node_).size(); }
  // The cores of this rank's affinity mask, divided among the ranks of the node that share them.
  [[nodiscard]] int cores() const { return cores_; }
  // Whether another rank may run on one of this rank's cores.
  [[nodiscard]] bool shares_cores() const { return shares_cores_; }
  // The time spent in collectives so far, which includes waiting for other ranks.
  [[nodiscard]] double communication_seconds() const { return communication_seconds_; }

  // Messages of more than `elements` are split. The default is the largest `int`, which is the type of MPI's counts.
  void limit_messages(std::size_t elements) { message_limit_ = elements; }
  // All-to-all messages go through this relay from now on. With null, they go straight from rank to rank.
  void use_relay(NodeRelay* relay) { relay_ = relay; }

  void barrier() override { wait_for_all(/*progress=*/0, /*report=*/nullptr); }
  void allreduce_sums(std::span<std::int64_t> values) override;
  void allreduce_maxima(std::span<double> values) override;
  std::vector<Bytes> alltoall_bytes(std::vector<Bytes> outgoing) override;
  // Sends `local` to each of `receivers`. Returns the values that arrived here, in the order of their senders.
  template <PlainData T>
  std::vector<T> multicast(const std::vector<T>& local, const std::vector<std::size_t>& receivers) {
    std::vector<T> incoming;
    multicast_bytes(std::as_bytes(std::span(local)), receivers, resizer(incoming));
    return incoming;
  }

  // For long local work: joins the health check without waiting, so that a failure elsewhere ends the work early.
  // Returns the sum of `progress` over the ranks whenever a check has completed.
  std::optional<std::int64_t> poll(std::int64_t progress);
  // Whether the last poll found ranks that had finished their local work. Any thread may call this.
  [[nodiscard]] bool others_wait() const { return others_wait_; }
  // Ends local work that polled: waits for the other ranks, and meanwhile reports the summed progress.
  void wait_for_all(std::int64_t progress, const std::function<void(std::int64_t)>& report);

  struct ExitStatus {
    int status = 0;
    bool is_local = false;  // the status is this rank's, so this rank prints the message
  };
  // The last collective of a job. `status` is this rank's failure, or 0. The lowest status above 0 wins.
  ExitStatus agree_on_status(int status);

 private:
  friend class SharedBytes;
  friend class NodeRelay;
  using Messages = std::vector<std::span<const std::byte>>;  // one for each rank

  World();
  // Runs the MPI calls of `body` after a health check.
  void collective(const std::function<void()>& body);
  // Runs the MPI calls of `body`. It must follow a health check, with no work in between that could fail.
  void without_health_check(const std::function<void()>& body);
  // Likewise, but only node rank 0 runs `body`. The node's other ranks then see what `body` wrote to shared memory.
  void among_node_leaders(const std::function<void()>& body);
  // Waits for all ranks, and throws PeerFailure if one has failed. Also sums `terms` over the ranks, in place.
  void check_health(std::int64_t progress, const std::function<void(std::int64_t)>& report,
                    std::span<std::int64_t> terms);
  void start_health_check(bool failed, bool busy, std::int64_t progress, std::span<const std::int64_t> terms = {});
  void throw_if_peer_failed();
  void broadcast_bytes(std::span<std::byte> bytes) override;
  void allgather_bytes(std::span<const std::byte> local, const Resizer& resize) override;
  void multicast_bytes(std::span<const std::byte> local, const std::vector<std::size_t>& receivers,
                       const Resizer& resize);
  std::vector<Bytes> alltoall_directly(const Messages& messages);
  void transfer(const Messages& outgoing, const std::vector<std::span<std::byte>>& incoming);

  std::unique_ptr<Handles> handles_;
  NodeRelay* relay_ = nullptr;
  std::size_t node_ = 0, node_rank_ = 0;
  std::vector<std::size_t> node_of_;
  std::vector<std::vector<std::size_t>> node_ranks_;
  int cores_ = 1;
  bool shares_cores_ = false;
  std::size_t message_limit_ = std::numeric_limits<int>::max();
  double communication_seconds_ = 0;
  double last_health_check_ = 0;
  bool failure_known_ = false;
  std::atomic<bool> others_wait_ = false;
};

// Seconds on MPI's clock, which under a simulator is the simulated clock.
double now();

// Whether this is a build for SimGrid's SMPI. Its nonblocking reduction sends a message between every pair of ranks, so
// there a health check blocks, and local work does not poll.
bool is_simulated();

// The MPI library's name and version.
std::string library_version();

}  // namespace imk::mpi
